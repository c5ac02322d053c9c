"""Humminbird recordings: a DAT file, and beside it a folder with a SON file for each beam."""

import re

import numpy as np

from ...model.decibels import kernel
from ...model.errors import InputError
from ..recording import count, table
from ..sources import File
from .frames import FRAME, Channel, Log, from_mercator

_SPACING = 0.018767  # m, which no known field gives.
_BEAMS = {0: "low frequency", 1: "high frequency", 2: "port", 3: "starboard", 4: "high resolution"}
_TAGS = np.array([0x81, 0x82, 0x83, 0x85, 0x87, 0x92, 0xA0])
_WINDOW, _LONGEST = 2**24, 2**16


@kernel
def _walk(data: np.ndarray, is_last: bool) -> tuple[np.ndarray, int]:
    """Give the tagged values of each ping and where its samples start; and where to go on from."""
    found = np.empty((data.size // 64 + 1, _TAGS.size + 1), np.int64)
    at = 0
    values = np.zeros(256, np.int64)
    pings, end = 0, data.size - (8 if is_last else 2 * _LONGEST)
    while at < end and pings < len(found):
        start, at = at, at + 1
        if data[start] == 0xC0 and data[start + 1] == 0xDE and data[start + 2] == 0xAB:
            i, values[0xA0] = start + 4, 0
            while i + 5 < min(start + 400, data.size) and data[i] != 0x21:
                tag, size, value = data[i], 4 if data[i] >= 0x80 else 1, 0
                for byte in data[i + 1 : i + 1 + size]:
                    value = value << 8 | byte
                values[tag], i = value, i + 1 + size
            if data[i] == 0x21 and 1 < values[0xA0] < min(_LONGEST, data.size - i):
                found[pings, :-1], found[pings, -1] = values[_TAGS], i + 1
                pings, at = pings + 1, i + 1 + values[0xA0]
    return found[:pings], at


def _beam(file: File, number: int, start: int, spacing: float) -> tuple[Channel, int]:
    parts, base = [np.empty((0, _TAGS.size + 1), np.int64)], 0
    while base < file.size:
        data = file.read(base, base + _WINDOW)
        found, stop = _walk(data, is_last := base + data.size == file.size)
        found[:, -1] += base
        parts.append(found)
        base += data.size if is_last else stop
    elapsed, x, y, speed, depth, frequency, samples, position = np.concatenate(parts).T
    north, east = from_mercator(x.astype(np.int32), y.astype(np.int32), 6378388.0, 1.0067642927)
    values = {
        "depth": depth / 10,
        "speed": (speed & 0xFFFF) / 10,
        "temperature": np.nan,
        "latitude": north,
        "longitude": east,
    }
    frames = table(
        FRAME,
        x.size,
        time=start + elapsed * 10**6,
        position=position,
        count=samples,
        spacing=spacing,
        **values,
    )
    hertz = float(np.median(frequency)) if x.size else np.nan
    lost = file.size - int(samples.sum() + x.size * position[:1].sum())
    return Channel(number, _BEAMS[number], hertz, number not in (2, 3), file, frames), lost


def read_humminbird(file: File, spacing: float | None) -> Log:
    """Index the recording that a DAT file stands for."""
    folder, head = file.path[:-4], file.read(0, 24).tobytes()
    names = file.fs.ls(folder, detail=False) if file.fs.isdir(folder) else []
    beams = {
        int(found[1]): name
        for name in names
        if (found := re.search(r"B00([0-4])\.SON$", name, re.I))
    }
    if not beams or len(head) < 24:
        raise InputError(
            f"{file} is cut short, or has no folder of .SON files beside it. Copy both."
        )
    start = int.from_bytes(head[20:24], "big" if file.size == 64 else "little")
    is_dated = 946_684_800 < start < 2**32 - 1
    read = [
        _beam(File.at(file.fs, beams[n]), n, start * is_dated * 10**9, spacing or _SPACING)
        for n in sorted(beams)
    ]
    notes = [f"records no sample spacing, so {_SPACING} m is assumed; log_spacing sets another"] * (
        not spacing
    )
    notes += [
        f"has {count(lost, 'byte')} of {each.name} that are cut or damaged"
        for each, lost in read
        if lost > 0
    ]
    return Log("Humminbird", [each for each, _ in read], is_dated, notes)
