"""Reading the samples of a Simrad file, given its index."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...model.decibels import kernel
from ...model.echogram import ACOUSTICS
from ...model.errors import InputError
from ...model.time import frozen
from ..cache import Arrays
from ..calibration import PIECE_BYTES
from ..ecs import Calibration
from ..environment import Environment
from ..recording import Recording, Samples, count, settings_table
from ..sources import File
from . import datagrams as dg
from .excerpts import Calibrator, header_of, mode_of, sectors, transmit_mode
from .index import Setting, read_index

_PASSIVE, _TEST_MODE = 1, 2
_SPAN, _GAP = 32 * 2**20, 2**20  # The most bytes to read at once, and to read past unused.


@kernel
def _add_power(
    data: np.ndarray, starts: np.ndarray, offset: np.ndarray, rows: np.ndarray, out: np.ndarray
) -> None:
    for r in range(rows.size):
        counts = data[starts[r] : starts[r] + 2 * offset.size].view(np.int16)
        ping = out[rows[r]]
        for i in range(offset.size):
            ping[i] = np.float32(counts[i]) * np.float32(dg.DB_PER_COUNT) + offset[i]


@dataclass(frozen=True)
class _Reader:
    """Power becomes Sv by adding a vector; complex samples go through echopype."""

    file: File
    settings: list[Setting]
    axes: np.ndarray
    offsets: list[np.ndarray | None]
    calibrator: Calibrator | None

    def __call__(self, records: np.ndarray) -> Samples:
        axes = self.axes[records["setting"]]
        sv = np.empty((records.size, axes["count"].max()), np.float32)
        for number in np.unique(records["setting"]):
            setting, rows = self.settings[number], np.flatnonzero(records["setting"] == number)
            header, offset = header_of(setting), self.offsets[number]
            is_test = transmit_mode(setting) == _TEST_MODE
            sv[rows, 0 if is_test else header["count"] :] = np.nan
            if is_test:
                continue
            most = PIECE_BYTES // header["length"] + 1 if offset is None else rows.size
            for part, data, starts in self._spans(records, rows, header, most):
                if offset is not None:
                    _add_power(data, starts, frozen(offset), part, sv)
                else:
                    sv[part, : header["count"]] = self._complex(setting, data, starts)
        return Samples(sv, axes["start"], axes["spacing"])

    def _spans(
        self, records: np.ndarray, rows: np.ndarray, header: np.void, most: int
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Give rows that lie close together, their bytes, and where each one's samples start."""
        position, size = records["position"][rows], int(header["length"]) + 8
        apart = np.abs(np.diff(position)) > _GAP + size
        apart |= np.diff((position - position[0]) // _SPAN + np.arange(rows.size) // most) != 0
        for part in np.split(rows, np.flatnonzero(apart) + 1):
            position = records["position"][part]
            data = self.file.read(int(position.min()), int(position.max()) + size)
            starts = position - position.min()
            ticks = dg.headers(data, starts, dg.FRAME)["ticks"]
            if not np.array_equal(dg.to_nanoseconds(ticks), records["time"][part]):
                raise self.file.changed()
            yield part, data, starts + header.itemsize

    def _complex(self, setting: Setting, data: np.ndarray, starts: np.ndarray) -> np.ndarray:
        assert self.calibrator is not None
        header = header_of(setting)
        layout = ("<f4" if header["mode"] & 8 else "<f2", (header["count"], sectors(setting), 2))
        values = dg.headers(data, starts, np.dtype([("values", *layout)]))["values"]
        # echopype counts range from the first sample, so put back any that were not recorded.
        values = np.pad(values.astype("<f4"), [(0, 0), (header["offset"], 0), (0, 0), (0, 0)])
        return self.calibrator.sv(setting, values.view("<c8")[..., 0])[:, header["offset"] :]


def _as_gpt(probed: Arrays) -> np.ndarray:
    """Give the Sv of zero power on a GPT that EK80 software records.

    Its gain starts two samples late. echopype also takes off a WBT's quarter of the pulse.
    """
    ranges = probed["spacing"] * (np.arange(probed["offset"].size) - 2.0)

    def gain(metres: np.ndarray) -> np.ndarray:
        metres = np.where(metres > 0, metres, np.nan)
        return 20 * np.log10(metres) + 2 * probed["absorption"] * metres

    theirs = gain(ranges - probed["sound_speed"] * probed["pulse_duration"] / 4)
    return (np.nanmedian(probed["offset"] - theirs) + gain(ranges)).astype(np.float32)


def open_simrad(file: File, environment: Environment, calibration: Calibration | None) -> Recording:
    """Index a Simrad file, and calibrate its settings."""
    index = read_index(file)
    if not index.records.size:
        raise InputError(f"{file} holds no whole pings. Leave it out, or copy it again.")
    if environment.salinity is not None and environment.temperature is None:
        raise InputError(f"For {file}, a salinity needs a temperature too. Give both or neither.")
    calibrator = Calibrator(
        str(file), index.model, index.configuration, index.channels, environment, calibration
    )
    probes = calibrator.probe(index.settings)
    probed = [probes[setting] for setting in index.settings]
    first, samples = (
        np.array([header_of(s)[n] for s in index.settings]) for n in ("offset", "count")
    )
    columns = {name: np.array([each[name] for each in probed]) for name in ("spacing", *ACOUSTICS)}
    columns["passive"] = np.array([transmit_mode(s) == _PASSIVE for s in index.settings])
    axes = settings_table(
        len(probed),
        channel=[setting.channel for setting in index.settings],
        count=samples,
        start=first * columns["spacing"],
        **columns,
    )
    modes = [mode_of(setting) for setting in index.settings]
    for each, setting in zip(probed, index.settings, strict=True):
        if index.channels[setting.channel][0] in index.on_gpt:
            each["offset"] = _as_gpt(each)
    offsets = [
        each["offset"][start : start + size].copy() if mode == "power" else None
        for each, start, size, mode in zip(probed, first, samples, modes, strict=True)
    ]
    complex_only = calibrator if set(modes) != {"power"} else None
    kinds = {"power": "CW power", "CW": "CW complex", "BB": "FM"}
    return Recording(
        str(file),
        index.sounder + f" ({', '.join(kinds[mode] for mode in sorted(set(modes)))})",
        index.channels,
        axes,
        index.records,
        _Reader(file, index.settings, axes, offsets, complex_only),
        index.fixes,
        index.repairs + _remarks(calibrator, index.settings, index.records),
        index.warnings,
        pulses=index.pulses if index.pulses.size else None,
    )


def _remarks(calibrator: Calibrator, settings: list[Setting], records: np.ndarray) -> list[str]:
    states = np.array([transmit_mode(setting) for setting in settings])[records["setting"]]
    channels = np.array([setting.channel for setting in settings])[records["setting"]]
    remarks = []
    for number, (_, frequency) in enumerate(calibrator.channels):
        own, label = states[channels == number], f"{frequency / 1e3:g} kHz"
        if pings := np.count_nonzero(own == _TEST_MODE):
            remarks.append(f"left {count(pings, 'test-mode ping')} at {label} as no data")
        fewest = min((sectors(s) for s in settings if s.channel == number), default=0)
        if 0 < fewest < (most := max(map(sectors, settings))):
            remarks.append(
                f"calibrated {label} with its own {count(fewest, 'sector')}; given the whole "
                f"file, echopype counts {most} and reads "
                f"{10 * np.log10(most / fewest):.2f} dB higher"
            )
        given = calibrator.calibration
        has_source = given and given.source_of(number + 1, calibrator.frequencies)
        if given and own.size and not (has_source or "TransducerGain" in given.fileset):
            remarks.append(f"{given.name} has no source for {label}, which keeps its own gain")
    return remarks
