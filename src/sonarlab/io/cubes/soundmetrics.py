"""ARIS and DIDSON files: a header, then frames of equal size."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from ...model.cube import Grid
from ...model.errors import InputError
from .clips import Clip, Options

_HEADERS = {3: (512, 256), 4: (1024, 1024), 5: (1024, 1024)}  # Of the file, and of each frame.
_SIGNATURE = 0x05464444
_ARIS = {
    "time": (4, "<i8"),
    "signature": (12, "<u4"),
    "period": (452, "<u4"),
    "sound_speed": (464, "<f4"),
    "delay": (476, "<u4"),
    "telephoto": (480, "<u4"),
    "model": (484, "<u4"),
    "ordered": (516, "<u4"),
}
_DIDSON = {
    "clock": (20, "(7,)<i4"),
    "start": (52, "<i4"),
    "length": (56, "<i4"),
    "mode": (192, "<i4"),
}
_LENGTHS = [  # By the two bits for classic windows and for long range.
    [1.25, 2.5, 5, 10, 20, 40],
    [1.125, 2.25, 4.5, 9, 18, 36],
    [2.5, 5, 10, 20, 40, 70],
    [2.25, 4.5, 9, 18, 36, 72],
]
# Degrees to the left, as powers of the beam's place from -1 to 1, by (telephoto, beams).
_LENSES = {
    (False, 48): [0, 16.0901, 0, -3.3308, 0, 0.8195],
    (False, 96): [-0.0011, 16.3222, 0.1014, -3.2622, -0.0375, 0.7569],
    (False, 64): [0, 15.0237, 0, -0.1283],
    (False, 128): [0, 15.145, 0.0035, -0.1254],
    (True, 48): [0, 7.5216, 0, -0.1791],
    (True, 96): [0, 7.6033, 0, -0.1802],
}


def beam_angles(beams: int, telephoto: bool) -> np.ndarray:
    """Give each stored beam's degrees to the right, from a curve fitted to the maker's table."""
    return -np.polynomial.polynomial.polyval(np.linspace(-1, 1, beams), _LENSES[telephoto, beams])


def _frames(
    path: Path,
    offsets: np.ndarray,
    windows: np.ndarray,
    grid: Grid,
    samples: int,
    start: int,
    stop: int,
) -> Iterator[np.ndarray]:
    """Read frames, and put any of another (first range, spacing) on the grid's ranges."""
    with path.open("rb") as file:
        for offset, (first, spacing) in zip(offsets[start:stop], windows[start:stop], strict=True):
            frame = np.empty((samples, grid.shape[1]), np.uint8)
            file.seek(offset)
            if file.readinto(frame.data) != frame.size:
                raise InputError(f"{path} has changed since it was opened. Open it again.")
            ends = first + spacing * np.array([0, samples - 1])
            if samples != grid.shape[0] or not np.allclose(ends, grid.rows[[0, -1]], 0.005):
                rows = np.rint((grid.rows - first) / spacing).astype(int)
                frame = frame[rows.clip(0, samples - 1)] * ((rows >= 0) & (rows < samples))[:, None]
            yield frame


def _headers(path: Path, fields: dict[str, tuple[int, str]], offsets: np.ndarray) -> np.ndarray:
    (places, formats), size = zip(*fields.values(), strict=True), 520 if fields is _ARIS else 196
    layout = np.dtype(
        {"names": list(fields), "offsets": places, "formats": formats, "itemsize": size}
    )
    with path.open("rb", buffering=0) as file:  # Mapping it would hold a page for every frame.
        return np.frombuffer(
            b"".join(file.read(size) for at in offsets.tolist() if file.seek(at)), layout
        )


def read_soundmetrics(path: Path, options: Options, like: Grid | None = None) -> Clip:
    """Index a file. If its beams are those of `like`, its frames are put on those ranges."""
    with path.open("rb") as file:
        head = file.read(44).ljust(44, b"\0")
    _, rate, high, beams, _, samples, *_, is_reversed = np.frombuffer(head[4:], "<u4").tolist()
    if (
        head[:3] != b"DDF"
        or head[3] not in _HEADERS
        or not (1 < samples <= 10_000 and (False, beams) in _LENSES)
    ):
        raise InputError(f"{path} is not an ARIS or DIDSON file of version 3 to 5, or is damaged.")
    start, before = _HEADERS[head[3]]
    count, rest = divmod(max(path.stat().st_size - start, 0), before + samples * beams)
    offsets = start + np.arange(count) * (before + samples * beams)
    notes = ["is cut short"] * bool(rest)
    if head[3] == 5:
        own = _headers(path, _ARIS, offsets)
        time = own["time"] * 1000
        windows = np.c_[own["delay"], own["period"]] * (
            own["sound_speed"][:, None] / np.float64(2e6)
        )
        is_sound = (own["signature"] == _SIGNATURE) & (windows[:, 1] > 0)
        if is_sound.any() and not own["ordered"][is_sound][0]:
            raise InputError(f"{path} has samples out of image order. Export it with ARIScope.")
        telephoto = bool(own["telephoto"][is_sound][:1].any()) and (True, beams) in _LENSES
        angles, name = beam_angles(beams, telephoto), "ARIS"
    else:
        own, name = _headers(path, _DIDSON, offsets), "DIDSON"
        parts = ("year", "month", "day", "hour", "minute", "second", "ms")
        clock = pd.to_datetime(
            pd.DataFrame(own["clock"] * [1, 1, 1, 1, 1, 1, 10], columns=parts), errors="coerce"
        )
        time, is_sound = clock.to_numpy("M8[ns]").view(np.int64), clock.notna().to_numpy()
        first = own["start"] * np.where(own["mode"] & 1, 0.375, 0.419) * (1 if high else 2)
        length = np.array(_LENGTHS)[own["mode"] & 3, (own["length"] & 3) + (0 if high else 2)]
        windows = np.c_[first, length / samples]
        angles = beam_angles(beams, False)[:: -1 if is_reversed else 1]
        if is_sound.sum() > 2 and np.median(np.diff(time[is_sound])) == 0 and rate:
            time = time[is_sound][0] + np.arange(count) * (
                10**9 // rate
            )  # The clock is too coarse.
    if not is_sound.any():
        raise InputError(f"{path} has no whole frame. If it is still being written, wait.")
    notes += [f"has {(~is_sound).sum()} damaged frames, which are left out"] * (not is_sound.all())
    windows = windows[is_sound]
    if options.window is not None:
        windows[:] = options.window[0], (options.window[1] - options.window[0]) / samples
    grid = Grid(windows[0, 0] + windows[0, 1] * np.arange(samples), angles, True)
    if like is not None and like.is_polar and np.array_equal(like.columns, angles):
        grid = like
    ends = windows[:, [0]] + windows[:, [1]] * [0, samples - 1]
    if not np.allclose(ends, grid.rows[[0, -1]], 0.005):
        notes.append("has frames of other ranges, which are cut or padded to those of the first")
    frames = partial(_frames, path, offsets[is_sound] + before, windows, grid, samples)
    return Clip(path, name, grid, time[is_sound], frames, notes=notes)
