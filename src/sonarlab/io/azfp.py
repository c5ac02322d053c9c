"""ASL's Acoustic Zooplankton Fish Profiler: ``.01A`` files and their XML file."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..model.echogram import ACOUSTICS
from ..model.errors import InputError
from ..model.time import nanoseconds
from .azfp_xml import Instrument, find_instrument
from .cache import Arrays, cached
from .calibration import PIECE_BYTES, acoustics, calibrate
from .environment import Environment
from .recording import RECORD, Recording, Samples, count, settings_table, table
from .sources import File

_FLAG = b"\xfd\x02"
_FIELDS: Any = {
    "flag": ("S2", 0),
    "serial_number": (">u2", 4),
    "time": ("7>u2", 12),
    "axes": ("V36", 26),
    "bins": ("4>u2", 42),
    "summed": ("4u1", 70),
    "channels": ("u1", 78),
    "pulses": ("V30", 78),
    "microseconds": ("4>u2", 84),
    "kilohertz": ("4>u2", 100),
    "sensors": ("V16", 108),
}
_HEADER = np.dtype(_FIELDS)
_CLOCK = ("year", "month", "day", "hour", "minute", "second")
_WINDOW = 32 * 2**20


def is_azfp(head: bytes) -> bool:
    """Tell an AZFP file by the flag that starts each ping."""
    return head.startswith(_FLAG)


def _size(header: np.void) -> int:
    used = header["channels"]
    width = np.where(header["summed"][:used], 5, 2)
    return _HEADER.itemsize + int((header["bins"][:used] * width).sum())


def _scan(file: File) -> Arrays:
    """Give the position, size, time and layout of each whole ping."""
    rows: list[tuple[int, ...]] = []
    layouts: dict[bytes, tuple[int, int]] = {}
    position, base, data = 0, 0, b""
    while position + _HEADER.itemsize <= file.size:
        if position + _HEADER.itemsize > base + len(data):
            base, data = position, file.read(position, position + _WINDOW).tobytes()
        header = np.frombuffer(data, _HEADER, 1, position - base)[0]
        if header["flag"] == _FLAG and 1 <= header["channels"] <= 4 and header["time"][1] <= 12:
            layout = b"".join(header[name].tobytes() for name in ("axes", "summed", "pulses"))
            number, size = layouts.get(layout) or (len(layouts), _size(header))
            if position + size <= file.size:
                layouts[layout] = number, size
                rows.append((position, size, number, *header["time"].tolist()))
                position += size
                continue
        following = data.find(_FLAG, position - base + 1)
        position = base + following if following >= 0 else max(base + len(data) - 1, position + 1)
    return {"pings": np.array(rows, np.int64).reshape(-1, 10)}


@dataclass(frozen=True)
class _Reader:
    file: File
    instrument: Instrument
    environment: dict[str, Any]
    layouts: list[tuple[int, int, int]]
    """For each setting, the bytes in a ping, the channel, and its number of samples."""

    def calibrated(self, positions: np.ndarray, size: int) -> xr.Dataset:
        runs = np.split(positions, np.flatnonzero(np.diff(positions) != size) + 1)
        pings = np.concatenate([self.file.read(run[0], run[-1] + size) for run in runs])
        # echopype reads whole seconds only, and needs them to differ.
        clock = pings.reshape(-1, size)[:, 12:26].view(">u2")
        minutes, seconds = np.divmod(np.arange(len(clock)), 60)
        clock[:] = [2000, 1, 1, 0, 0, 0, 0]
        clock[:, 3], clock[:, 4], clock[:, 5] = minutes // 60, minutes % 60, seconds
        header = pings[: _HEADER.itemsize].view(_HEADER)[0]
        used = slice(header["channels"])
        xml = self.instrument.for_pings(
            header["kilohertz"][used].tolist(), header["microseconds"][used].tolist()
        )
        options = {"name": str(self.file), "environment": self.environment, "sidecar": xml}
        return calibrate(pings.tobytes(), "AZFP", **options).transpose("channel", "ping_time", ...)  # type: ignore[arg-type]

    def __call__(self, records: np.ndarray) -> Samples:
        numbers = np.unique(records["setting"])
        sv = np.full((records.size, max(self.layouts[n][2] for n in numbers)), np.nan, np.float32)
        start, spacing = np.empty((2, records.size))
        for number in numbers:
            size, channel, samples = self.layouts[number]
            rows = np.flatnonzero(records["setting"] == number)
            for part in np.array_split(rows, 1 + rows.size // min(PIECE_BYTES // size + 1, 20_000)):
                piece = self.calibrated(records["position"][part], size).isel(channel=channel)
                ranges = piece["echo_range"].values
                sv[part, :samples] = piece["Sv"].values[:, :samples]
                start[part], spacing[part] = ranges[:, 0], ranges[:, 1] - ranges[:, 0]
        return Samples(sv, start, spacing)

    def probe(self, position: int, size: int) -> Arrays:
        def compute() -> Arrays:
            sv = self.calibrated(np.array([position, position]), size)
            ranges = sv["echo_range"].values[:, 0]
            solid_angle = sv["equivalent_beam_angle"].values
            return {name: values[:, 0] for name, values in acoustics(sv).items()} | {
                "name": sv["channel"].values.astype(str),
                "frequency": sv["frequency_nominal"].values,
                "count": np.isfinite(sv["Sv"].values[:, 0]).sum(axis=1),
                "start": ranges[:, 0],
                "spacing": ranges[:, 1] - ranges[:, 0],
                "beam_width": np.sqrt(5800 * solid_angle),  # As for a circular piston.
            }

        ping = self.file.read(position, position + size).tobytes()
        return cached("calibration", (ping, self.instrument.text, repr(self.environment)), compute)


def open_azfp(file: File, environment: Environment, transducer_depth: float | None) -> Recording:
    """Index an AZFP file, and calibrate one ping of each of its phases."""
    pings = cached("index", file.identity(), lambda: _scan(file))["pings"]
    clock = pd.DataFrame(pings[:, 3:9], columns=_CLOCK)
    time = pd.to_datetime(clock, errors="coerce").where(clock["year"].between(1990, 2200)).values
    pings, time = pings[~np.isnat(time)], nanoseconds(time[~np.isnat(time)])
    if not time.size:
        raise InputError(f"{file} holds no whole pings. Leave it out, or copy it again.")
    if environment.absorption:
        raise InputError(f"For {file}, an AZFP, give salinity and temperature, not absorption.")
    water = {"salinity": 35.0, "pressure": transducer_depth or 0.0}
    water |= environment.model_dump(exclude={"pH", "absorption"}, exclude_none=True)
    first = file.read(pings[0, 0], pings[0, 0] + _HEADER.itemsize).view(_HEADER)[0]
    instrument = find_instrument(file, int(first["serial_number"]))
    if environment.temperature is None and not instrument.has_thermistor:
        raise InputError(f"{file} has no temperature sensor. Give a temperature and salinity.")
    reader = _Reader(file, instrument, water, [])
    channels: dict[tuple[str, float], int] = {}
    settings, records = [], []
    for layout in np.unique(pings[:, 2]):
        own = pings[:, 2] == layout
        position, size = pings[own][0, :2].tolist()
        probe = reader.probe(position, size)
        if not np.isfinite(probe["spacing"]).all():
            raise InputError(f"{file} has no true temperature. Give a temperature and salinity.")
        names = zip(probe["name"].tolist(), probe["frequency"].tolist(), strict=True)
        numbers = [channels.setdefault(name, len(channels)) for name in names]
        columns = {name: probe[name] for name in ("count", "start", "spacing", *ACOUSTICS)}
        settings.append(settings_table(len(numbers), channel=numbers, **columns))
        for channel, samples in enumerate(probe["count"].tolist()):
            stamps = {"time": time[own] + pings[own, 9] * 10**7, "position": pings[own, 0]}
            records.append(table(RECORD, own.sum(), setting=len(reader.layouts), **stamps))
            reader.layouts.append((size, channel, samples))
    merged = np.concatenate(records)
    skipped = file.size - int(pings[:, 1].sum())
    damage = f"is cut or damaged: {count(skipped, 'byte')} skipped, all whole pings kept"
    return Recording(
        str(file),
        "AZFP",
        list(channels),
        np.concatenate(settings),
        merged[np.argsort(merged["position"], kind="stable")],
        reader,
        warnings=[damage] if skipped else [],
    )
