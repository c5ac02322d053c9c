"""Small Simrad files, made up from a recording's settings, for echopype to calibrate."""

import functools
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

import numpy as np
import xarray as xr

from ...model.errors import InputError
from ...model.time import SECOND
from ..cache import Arrays, cached
from ..calibration import acoustics, calibrate
from ..ecs import WATER, Calibration, as_ecs, for_ek60
from ..environment import Environment
from . import datagrams as dg
from .index import Setting

_START = 1_500_000_000 * SECOND  # Made-up times let files with equal settings share a result.
_MOST_SAMPLES = 2_000_000
_PROBE_PINGS = 100
_NEEDED = ("Temperature", "Salinity", "SoundSpeed")
_PLACEHOLDERS = {
    "Depth": "0",
    "Acidity": "8",
    "Salinity": "35",
    "SoundSpeed": "1490",
    "Temperature": "10",
}


@functools.lru_cache(maxsize=4096)
def header_of(setting: Setting) -> np.void:
    """Give the header that a setting's pings share."""
    layout = dg.RAW3 if setting.parameter else dg.RAW0
    return np.frombuffer(setting.header.encode("latin-1"), layout)[0]


def _parameter(setting: Setting, name: str) -> float:
    found = re.search(rf' {name}="([-+.\deE]+)"', setting.parameter)
    return float(found[1]) if found else 0.0


def mode_of(setting: Setting) -> str:
    """Give ``power``, or for complex samples ``CW`` or ``BB``."""
    if header_of(setting)["mode"] & 1:
        return "power"
    return "BB" if _parameter(setting, "PulseForm") else "CW"


def transmit_mode(setting: Setting) -> int:
    """Give 0 if the channel was active, 1 if passive, and 2 in test mode."""
    if setting.parameter:
        return int(_parameter(setting, "ChannelMode"))
    return int(header_of(setting)["transmit_mode"])


def sectors(setting: Setting) -> int:
    """Give the number of complex values in each sample."""
    return int(header_of(setting)["mode"]) >> 8


@dataclass(frozen=True)
class Calibrator:
    """A recording's configuration, and the user's corrections to it."""

    name: str
    model: str
    configuration: str
    channels: list[tuple[str, float]]
    environment: Environment
    calibration: Calibration | None

    @property
    def frequencies(self) -> list[float]:
        """Give each channel's Hz."""
        return [frequency for _, frequency in self.channels]

    def _water(self, setting: Setting) -> str:
        """Complete a setting's Environment. What the user gives replaces it in calibration."""
        recorded = ElementTree.fromstring(setting.water or "<Environment/>").attrib
        if self.environment.temperature is None and not set(_NEEDED) <= set(recorded):
            raise InputError(
                f"{self.name} does not record all of the water's {', '.join(_NEEDED)}. "
                "Give an environment with a temperature and salinity."
            )
        water = ElementTree.Element("Environment", _PLACEHOLDERS | recorded)
        return ElementTree.tostring(water, "unicode")

    def _excerpt(self, pings: Sequence[Sequence[tuple[Setting, np.ndarray]]]) -> bytes:
        """Write a file of pings, each of which is the settings and samples of some channels."""
        kind = b"CON0" if self.model == "EK60" else b"XML0"
        parts = [dg.datagram(kind, _START, self.configuration.encode("latin-1"))]
        if self.model == "EK80":
            texts = [(b"FIL1", text) for setting, _ in pings[0] for text in setting.filters]
            texts.append((b"XML0", self._water(pings[0][0][0])))
            parts += [dg.datagram(kind, _START, text.encode("latin-1")) for kind, text in texts]
        for number, ping in enumerate(pings):
            time = _START + number * SECOND
            for setting, samples in ping:
                header = np.array([header_of(setting)])
                header["offset"], header["count"] = 0, len(samples)
                header["mode"] = 1 if mode_of(setting) == "power" else sectors(setting) << 8 | 8
                if setting.parameter:
                    parts.append(dg.datagram(b"XML0", time, setting.parameter.encode("latin-1")))
                body = header.tobytes()[dg.FRAME.itemsize :] + samples.tobytes()
                parts.append(dg.datagram(header["type"].item(), time, body))
        return b"".join(parts)

    def _corrections(self, setting: Setting) -> dict[str, Any]:
        """Give the user's values for one channel, as arguments of `calibrate`."""
        frequency = self.channels[setting.channel][1]
        centre = (_parameter(setting, "FrequencyStart") + _parameter(setting, "FrequencyEnd")) / 2
        water = self.environment.at(frequency, centre)
        given = (
            self.calibration.of(setting.channel + 1, self.frequencies) if self.calibration else {}
        )
        if not given:
            listed = {name: [v] if name == "sound_absorption" else v for name, v in water.items()}
            return {"environment": listed}
        given = for_ek60(given, frequency) if self.model == "EK60" else given
        given |= {WATER[name]: [value] for name, value in water.items()}
        return {"environment": {}, "sidecar": as_ecs(given | {"Frequency": [frequency / 1e3]})}

    def _arguments(self, settings: Sequence[Setting]) -> dict[str, Any]:
        names = [self.channels[setting.channel][0] for setting in settings]
        return {"channels": names, "mode": mode_of(settings[0]), **self._corrections(settings[0])}

    def sv(self, setting: Setting, samples: np.ndarray) -> np.ndarray:
        """Calibrate (ping, sample, sector) complex64 samples."""
        excerpt = self._excerpt([[(setting, ping)] for ping in samples])
        result = calibrate(excerpt, self.model, name=self.name, **self._arguments([setting]))
        return result["Sv"].transpose("channel", "ping_time", ...).values[0]

    def _rounds(self, settings: Sequence[Setting]) -> list[list[list[Setting]]]:
        """Share settings among as few excerpts as can be, each a list of them for each channel.

        Channels share an excerpt unless they are corrected differently. Only an EK60's
        pings can differ within one, and not in pulse: echopype takes the first ping's.
        """
        alike = defaultdict(list)
        for setting in settings:
            key = (
                setting
                if setting.parameter
                else (setting.channel, header_of(setting)["pulse_length"])
            )
            alike[key].append(setting)
        rounds: dict[Any, list[list[Setting]]] = defaultdict(list)
        turns: dict[Any, int] = defaultdict(int)
        for group in alike.values():
            first = group[0]
            corrections = repr(self._corrections(first))
            alone = first.channel if corrections != repr({"environment": {}}) else None
            kind = (mode_of(first), sectors(first), first.water, alone)
            for at in range(0, len(group), _PROBE_PINGS):
                rounds[kind, turns[kind, first.channel]].append(group[at : at + _PROBE_PINGS])
                turns[kind, first.channel] += 1
        return list(rounds.values())

    def _blank(self, setting: Setting) -> np.ndarray:
        header = header_of(setting)
        samples = int(header["offset"]) + int(header["count"])
        if samples > _MOST_SAMPLES:
            raise InputError(
                f"{self.name} has a ping of {samples:,} samples, and the limit is "
                f"{_MOST_SAMPLES:,}. It is probably damaged; leave it out, or copy it again."
            )
        if mode_of(setting) == "power":
            return np.zeros(samples + -samples % 1024, "<i2")
        return np.full((256, sectors(setting)), 1 + 1j, "<c8")

    def probe(self, settings: Sequence[Setting]) -> dict[Setting, Arrays]:
        """Find each setting's sample spacing and acoustics, and the Sv of zero power."""
        found = {}
        for lists in self._rounds(settings):
            pings = [
                [(setting := each[p % len(each)], self._blank(setting)) for each in lists]
                for p in range(max(2, *map(len, lists)))
            ]
            arguments = self._arguments([each[0] for each in lists])
            arrays = self._probed(self._excerpt(pings), arguments)
            for c, each in enumerate(lists):
                for p, setting in enumerate(each):
                    found[setting] = {name: array[c, p] for name, array in arrays.items()}
        return found

    def _probed(self, excerpt: bytes, arguments: dict[str, Any]) -> Arrays:
        def compute() -> Arrays:
            sv: xr.Dataset = calibrate(excerpt, self.model, name=self.name, **arguments)
            sv = sv.sel(channel=arguments["channels"]).transpose("channel", "ping_time", ...)
            offset, spacing = sv["Sv"].values.astype(np.float32), sv["echo_range"].values[..., 1]
            return {"offset": offset, "spacing": spacing, **acoustics(sv)}

        return cached("calibration", (excerpt, repr(arguments)), compute)
