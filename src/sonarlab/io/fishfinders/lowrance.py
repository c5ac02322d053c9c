"""Lowrance SL2, SL3 and SLG logs."""

from typing import Any

import numpy as np

from ...model.decibels import kernel
from ...model.errors import InputError
from ..recording import count, table
from ..simrad.datagrams import headers
from ..sources import File
from .frames import FRAME, Channel, Log, from_mercator

RADIUS, FOOT, KNOT = 6356752.3142, 0.3048, 1852 / 3600
KHZ = [200, 50, 83, 455, 800, 38, 28, 170, 120, 50, 35]  # A sweep counts as its middle.
_FIELDS = {  # The type, and the offsets in SL2 and in SL3.
    "at": ("<u4", 0, 0),
    "size": ("<u2", 28, 8),
    "channel": ("<u2", 32, 12),
    "count": ("<u2", 34, 44),
    "upper": ("<f4", 40, 20),
    "lower": ("<f4", 44, 24),
    "frequency": ("u1", 53, 52),
    "created": ("<u4", 60, 40),
    "depth": ("<f4", 64, 48),
    "speed": ("<f4", 100, 84),
    "temperature": ("<f4", 104, 88),
    "x": ("<i4", 108, 92),
    "y": ("<i4", 112, 96),
    "elapsed": ("<i4", 140, 124),
}
_NAMES = {0: "primary", 1: "secondary", 2: "DownScan", 3: "left", 4: "right"}
_WINDOW, _LONGEST_HEADER, _Y2K = 2**24, 256, 946_684_800
_SLG = [  # The flags that put fields in a record, in order.
    (0x0600, [("lower", "<f4"), ("depth", "<f4")]),
    (0x0010, [("temperature", "<f4")]),
    (0x0080, [("water_speed", "<f4")]),
    (0x0100, [("x", "<i4"), ("y", "<i4")]),
    (0x0400, [("surface", "<f4")]),
    (0x0800, [("top", "<f4")]),
    (0x0020, [("second_temperature", "<f4")]),
    (0x0040, [("third_temperature", "<f4")]),
    (0x2000, [("elapsed", "<u4")]),
    (0x4000, [("speed", "<f4"), ("course", "<f4")]),
]


def header_of(version: int) -> np.dtype:
    """Give the layout of a frame's header in SL2 or SL3."""
    formats, *offsets = zip(*_FIELDS.values(), strict=True)
    return np.dtype({"names": list(_FIELDS), "formats": formats, "offsets": offsets[version - 2]})


@kernel
def _word(data: np.ndarray, at: int, size: int) -> int:
    value = 0
    for byte in range(size):
        value |= int(data[at + byte]) << 8 * byte
    return value


@kernel
def _walk(
    data: np.ndarray, base: int, size_at: int, header: int, is_last: bool
) -> tuple[np.ndarray, int, int]:
    """Find the frames, which know their own place in the file; and where to go on from.

    `base` is the place that the frames would give for the first byte, and is given back corrected.
    """
    starts, found, at = np.empty(data.size // header + 1, np.int64), 0, 0
    while at + header <= data.size - (0 if is_last else 2**17):
        own, size = _word(data, at, 4), _word(data, at + size_at, 2)
        is_followed = (
            at + size + 4 <= data.size and _word(data, at + size, 4) == (own + size) % 2**32
        )
        if (
            size < header
            or at + size > data.size
            or not (is_followed or own == (base + at) % 2**32)
        ):
            at += 1
        else:
            # Unless the next frame follows, only the header is passed: its size may be damaged.
            starts[found], found, base = at, found + 1, own - at
            at += size if is_followed else header
    return starts[:found], at, base + at


def _frames(own: np.ndarray, position: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """Convert headers, leaving out those whose range cannot be."""

    def get(name: str, absent: float = np.nan) -> np.ndarray:
        return own[name] if name in (own.dtype.names or ()) else np.full(own.size, absent)

    with np.errstate(all="ignore"):
        upper, span = get("upper", 0) * FOOT, (get("lower") - get("upper", 0)) * FOOT
        north, east = from_mercator(get("x"), get("y"), RADIUS)
        values = {
            "depth": get("depth") * FOOT,
            "speed": get("speed") * KNOT,
            "temperature": get("temperature"),
        }
        time = get("elapsed", -1).astype(np.int64) * 1_000_000
        frames = table(
            FRAME,
            own.size,
            time=time,
            position=position,
            count=samples,
            start=upper,
            spacing=span / samples,
            latitude=north,
            longitude=east,
            **values,
        )
        return frames[(span > 0.1) & (span < 5000) & (upper >= 0) & (upper < 5000) & (samples > 1)]


def _read_slx(file: File, version: int) -> Log:
    layout, created = header_of(version), None
    base = claimed = used = 8
    size_at: Any = _FIELDS["size"][version - 1]
    parts: dict[int, list[np.ndarray]] = {}
    codes: dict[int, np.ndarray] = {}
    while base < file.size:
        data = file.read(base, base + _WINDOW)
        is_last = base + data.size == file.size
        starts, stop, claimed = _walk(data, claimed, size_at, layout.itemsize, is_last)
        heads = headers(data, starts, layout)
        created = heads["created"][0] if created is None and heads.size else created
        used += int(heads["size"].sum())
        before = heads["size"].astype(int) - heads["count"]
        is_whole = (before >= layout.itemsize) & (before <= _LONGEST_HEADER)
        for number in set(np.unique(heads["channel"]).tolist()) & set(_NAMES):
            rows = np.flatnonzero((heads["channel"] == number) & is_whole)
            own = np.rec.fromarrays([heads[name][rows] for name in _FIELDS], names=list(_FIELDS))
            position = base + starts[rows] + own["size"] - own["count"]
            parts.setdefault(number, []).append(_frames(own, position, own["count"]))
            codes[number] = codes.get(number, 0) + np.bincount(own["frequency"], minlength=256)
        base += data.size if is_last else stop
    is_dated = created is not None and _Y2K < created < 2**32 - 1
    channels = []
    for number in sorted(parts):
        frames = np.concatenate(parts.pop(number))
        khz = dict(enumerate(KHZ)).get(int(codes[number].argmax()), np.nan)
        frames["time"] += int(created or 0) * is_dated * 10**9
        channels.append(Channel(number, _NAMES[number], khz * 1e3, number < 3, file, frames))
    notes = [f"has {count(file.size - used, 'byte')} that are cut or damaged, and left out"] * (
        used < file.size
    )
    return Log(f"Lowrance SL{version}", channels, bool(is_dated), notes)


def _read_slg(file: File, block: int) -> Log:
    """Read records of one size, whose flags say which fields they have."""
    parts, total, step = [], (file.size - 10) // block, _WINDOW // block
    for first in range(0, total, step):
        data = file.read(10 + first * block, 10 + min(first + step, total) * block)
        flags = data.reshape(-1, block)[:, :2].copy().view("<u2")[:, 0]
        for kind in np.unique(flags).tolist():
            fields = [
                ("flags", "<u2"),
                *(field for mask, own in _SLG if kind & mask for field in own),
            ]
            fields += [("unknown", "<u4")] * bool(kind & 1 and kind & 0x6000)
            layout = np.dtype([*fields, ("altitude", "<f4"), ("count", "<u2")])
            starts = np.flatnonzero(flags == kind) * block
            own = headers(data, starts, layout)
            is_whole = own["count"] == block - layout.itemsize
            parts.append(
                _frames(
                    own[is_whole],
                    10 + first * block + starts[is_whole] + layout.itemsize,
                    own["count"][is_whole],
                )
            )
    frames = np.sort(np.concatenate([np.empty(0, FRAME), *parts]), order="position")
    notes = [f"has {count(total - frames.size, 'damaged record')}, left out"] * (
        frames.size < total
    )
    if (timed := np.flatnonzero(frames["time"] >= 0)).size > 1:
        frames["time"] = np.interp(np.arange(frames.size), timed, frames["time"][timed])
    else:
        frames["time"] = np.arange(frames.size) * 10**8
        notes = [*notes, "has no times; 10 pings a second are assumed"]
    return Log("Lowrance SLG", [Channel(0, "primary", np.nan, True, file, frames)], False, notes)


def read_lowrance(file: File) -> Log:
    """Index a log."""
    version, _, block, _ = np.frombuffer(file.read(0, 8).tobytes().ljust(8, b"\0"), "<u2").tolist()
    if version not in (1, 2, 3) or (version == 1 and block < 100):
        raise InputError(f"{file} is empty, or is not a Lowrance log. Copy it from the card again.")
    return _read_slg(file, block) if version == 1 else _read_slx(file, version)
