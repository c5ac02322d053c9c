"""HAC, the exchange format of ICES (Cooperative Research Report 278), as an EK60 writes it."""

import struct
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..model.errors import InputError
from ..model.time import SECOND
from .cache import Arrays, cached
from .recording import FIX, RECORD, Recording, Samples, count, settings_table, table
from .sources import File

_MAGIC = struct.pack("<I", 172)
_SIGNATURE, _SOUNDER, _CHANNEL, _POSITION = 65535, 210, 2100, 20
_FRAME = 10  # The bytes of a tuple that its size leaves out.
_TRAILER = 8  # Its attribute and its backlink.
_HEAD = 28  # Enough to hold what is indexed of a ping or a position.
_WINDOW = 32 * 2**20
_SAMPLES_AT = 24
_MOST_SAMPLES = 2_000_000
_SV = 2  # A channel's kind of data.

# The tuples of pings that list a sample's index and its value, and the dB in a unit of that.
_PAIRS = {
    10030: (np.dtype([("index", "<u2"), ("value", "<i2")]), 0.01),
    10000: (np.dtype([("index", "<u4"), ("value", "<i4")]), 1e-6),
}
_CHANNEL_FIELDS: Any = {
    "id": ("<u2", 6),
    "name": ("S48", 12),
    "microseconds": ("<u4", 120),
    "kind": ("<u2", 124),
    "frequency": ("<u4", 128),
    "depth": ("<u4", 132),  # 0.1 mm
    "absorption": ("<u4", 164),  # 0.0001 dB/km
    "pulse": ("<u4", 168),  # µs
    "beam_width": ("<u4", 188),  # 0.0001 degrees
}
_CHANNEL_LAYOUT = np.dtype(_CHANNEL_FIELDS)
_PING = np.dtype([(name, "i8") for name in ("time", "position", "channel", "count")])


def is_hac(head: bytes) -> bool:
    """Tell a HAC file by its first number and its first tuple."""
    return head.startswith(_MAGIC) and head[8:10] == struct.pack("<H", _SIGNATURE)


def _time(body: bytes) -> int:
    fraction, seconds = struct.unpack_from("<HI", body, 6)
    return int(seconds * SECOND + fraction * 100_000)


def _pairs(body: bytes) -> tuple[np.ndarray, np.ndarray]:
    """Give the indices and the Sv of the samples that a ping's tuple lists."""
    layout, decibels = _PAIRS[struct.unpack_from("<H", body, 4)[0]]
    size = (len(body) - _SAMPLES_AT - _TRAILER) // layout.itemsize
    pairs = np.frombuffer(body, layout, size, _SAMPLES_AT)
    return pairs["index"], pairs["value"] * decibels


def _scan(file: File) -> Arrays:
    """Walk the tuples for as long as each one's backlink agrees with its size."""
    pings, fixes, channels = [], [], []
    speed = 0.0
    position = base = len(_MAGIC)
    data = b""
    while position + _FRAME <= file.size:
        if position + _WINDOW // 2 > base + len(data) and base + len(data) < file.size:
            base, data = position, file.read(position, position + _WINDOW).tobytes()
        size, kind = struct.unpack_from("<IH", data, position - base)
        body = data[position - base : position - base + size + _FRAME]
        if len(body) != size + _FRAME or int.from_bytes(body[-4:], "little") != len(body):
            break
        if kind in _PAIRS and len(body) >= _SAMPLES_AT + _TRAILER:
            samples = int(_pairs(body)[0].max(initial=0)) + 1
            pings.append((_time(body), position, struct.unpack_from("<H", body, 12)[0], samples))
        elif kind == _POSITION and len(body) >= _HEAD:
            latitude, longitude = struct.unpack_from("<ii", body, 20)
            fixes.append((_time(body), latitude / 1e6, longitude / 1e6))
        elif kind == _CHANNEL and len(body) >= _CHANNEL_LAYOUT.itemsize:
            channels.append(body[: _CHANNEL_LAYOUT.itemsize])
        elif kind == _SOUNDER and len(body) >= 14:
            speed = struct.unpack_from("<H", body, 12)[0] / 10
        position += len(body)
    return {
        "pings": np.array(pings, _PING),
        "fixes": np.array(fixes, FIX),
        "channels": np.frombuffer(b"".join(channels), np.uint8),
        "speed": np.array(speed),
        "unread": np.array(file.size - position),
    }


@dataclass(frozen=True)
class _Reader:
    file: File
    axes: np.ndarray

    def __call__(self, records: np.ndarray) -> Samples:
        axes = self.axes[records["setting"]]
        # A sample that is not listed was under the sounder's threshold.
        sv = np.full((records.size, axes["count"].max()), -np.inf, np.float32)
        for ping, position, time in zip(sv, records["position"], records["time"], strict=True):
            size = int(self.file.read(position, position + 4).view("<u4")[0])
            body = self.file.read(position, position + size + _FRAME).tobytes()
            if len(body) < _HEAD or _time(body) != time:
                raise self.file.changed()
            indices, values = _pairs(body)
            ping[indices] = values
        return Samples(sv, axes["start"], axes["spacing"])


def open_hac(file: File) -> Recording:
    """Index the channels of Sv in a HAC file. Its times are taken as UTC."""
    index = cached("index", file.identity(), lambda: _scan(file))
    channels = np.frombuffer(index["channels"].tobytes(), _CHANNEL_LAYOUT)
    channels = channels[np.unique(channels["id"], return_index=True)[1]]
    pings = index["pings"][index["pings"]["count"] <= _MOST_SAMPLES]
    channels = channels[(channels["kind"] == _SV) & np.isin(channels["id"], pings["channel"])]
    speed = float(index["speed"])
    if not (channels.size and speed):
        raise InputError(
            f"{file} is a HAC file with no Sv that sonarlab can read. It takes an EK60's "
            "uncompressed pings (tuples 10000 and 10030). Export Sv from it, or open the raw files."
        )
    pings = pings[np.isin(pings["channel"], channels["id"])]
    number = np.searchsorted(channels["id"], pings["channel"])
    spacing = speed * channels["microseconds"] / 2e6
    axes = settings_table(
        channels.size,
        channel=np.arange(channels.size),
        count=[pings["count"][number == each].max() for each in range(channels.size)],
        start=spacing / 2,  # The first sample begins at the transducer.
        spacing=spacing,
        sound_speed=speed,
        absorption=channels["absorption"] / 1e7,
        pulse_duration=channels["pulse"] / 1e6,
        beam_width=channels["beam_width"] / 1e4,
    )
    names = [name.partition(b"\0")[0].decode("latin-1").strip() for name in channels["name"]]
    stamps = {"time": pings["time"], "position": pings["position"]}
    unread = int(index["unread"])
    damage = f"is cut or damaged: its last {count(unread, 'byte')} skipped, earlier pings kept"
    return Recording(
        str(file),
        "EK60 (HAC)",
        list(zip(names, channels["frequency"].astype(float).tolist(), strict=True)),
        axes,
        table(RECORD, pings.size, setting=number, depth=channels["depth"][number] / 1e4, **stamps),
        _Reader(file, axes),
        index["fixes"],
        warnings=[damage] if unread else [],
    )
