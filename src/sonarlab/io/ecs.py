"""Echoview calibration files, read by channel so that each may set any part of its values."""

import hashlib
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..model.errors import InputError
from ..model.files import PathLike, existing
from .environment import Environment

_LARGEST = 10_000_000
_SECTION = re.compile(r"(SourceCal|LocalCal)\s+(\S.*)", re.IGNORECASE)
_SETTING = re.compile(r"(#?)\s*(\w+)\s*=\s*([^#]*)")
_EK80_ONLY = re.compile("Wideband|Transceiver")
WATER = {"sound_speed": "SoundSpeed", "sound_absorption": "AbsorptionCoefficient"}
_RULE = "#" + "=" * 88 + "#"

_APPLIED = [
    "AbsorptionCoefficient",
    "AbsorptionDepth",
    "Acidity",
    "Frequency",
    "Salinity",
    "SoundSpeed",
    "Temperature",
    "TransducerGain",
    "SaCorrectionFactor",
    "TwoWayBeamAngle",
    "TransceiverImpedance",
    "TransceiverSamplingFrequency",
    "FrequencyTableWideband",
    "GainTableWideband",
] + [
    f"{axis}Axis{name}"
    for axis in ("Major", "Minor")
    for name in (
        "3dbBeamAngle",
        "AngleOffset",
        "AngleSensitivity",
        "AngleOffsetTableWideband",
        "BeamWidthTableWideband",
    )
]
_NAMES = {name.lower(): name for name in _APPLIED} | {
    "ek60transducergain": "TransducerGain",
    "ek60sacorrection": "SaCorrectionFactor",
}

type Settings = dict[str, list[float]]


@dataclass(frozen=True)
class Calibration:
    """The settings of an ``.ecs`` file: the fileset's, and each source's in order."""

    name: str
    fileset: Settings
    sources: dict[str, Settings]
    ignored: list[str]

    @property
    def digest(self) -> str:
        """Stand for the values, so that a survey's history tells calibrations apart."""
        return hashlib.sha256(repr((self.fileset, self.sources)).encode()).hexdigest()[:12]

    def of(self, number: int, frequencies: Sequence[float]) -> Settings:
        """Give the settings for the `number`th of a recording's channels, counted from 1."""
        return self.fileset | self.source_of(number, frequencies)

    def source_of(self, number: int, frequencies: Sequence[float]) -> Settings:
        """Give a channel's own source: that of its name, unless that states another frequency."""

        def is_at(name: str, frequency: float) -> bool:
            stated = self.sources[name].get("Frequency")
            return stated is not None and math.isclose(stated[0] * 1e3, frequency, rel_tol=0.005)

        named = {
            n: self.sources[f"T{n}"]
            for n, frequency in enumerate(frequencies, 1)
            if f"T{n}" in self.sources
            and (is_at(f"T{n}", frequency) or "Frequency" not in self.sources[f"T{n}"])
        }
        if number in named:
            return named[number]
        frequency = frequencies[number - 1]
        taken = {f"T{n}" for n in named}
        matches = [name for name in self.sources if is_at(name, frequency) and name not in taken]
        if len(matches) > 1:
            raise InputError(
                f"{self.name} has several sources at {frequency / 1e3:g} kHz. "
                f"Name the one for channel {number} 'SourceCal T{number}'."
            )
        return self.sources[matches[0]] if matches else {}


def read_ecs(path: PathLike) -> Calibration:
    """Read the settings that echopype can apply, and list the rest."""
    path = existing(path, "The calibration file")
    if path.stat().st_size > _LARGEST:
        raise InputError(f"{path} is over 10 MB, so it is not an Echoview .ecs file.")
    fileset: Settings = {}
    sources: dict[str, Settings] = {}
    section: Settings | None = fileset
    ignored = set()
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1):
        if heading := _SECTION.match(line.partition("#")[0].strip()):
            local = heading[1].lower() == "localcal"
            section = None if local else sources.setdefault(heading[2].upper(), {})
        elif (setting := _SETTING.match(line.strip())) and setting[3].strip():
            comment, name, value = setting[1], _NAMES.get(setting[2].lower()), setting[3].strip()
            # Echoview notes each source's frequency in a comment.
            if comment and (name != "Frequency" or section is fileset or section is None):
                continue
            where = f"{path}, line {number}"
            if section is None:
                raise InputError(
                    f"{where}: a LocalCal applies to a variable that only Echoview knows. "
                    "Move its settings under the SourceCal that they belong to."
                )
            if name is None:
                ignored.add(setting[2])
            else:
                section[name] = _numbers(value, name, where)
    if not (fileset or any(set(source) - {"Frequency"} for source in sources.values())):
        raise InputError(f"{path} sets no calibration values. Give an Echoview .ecs file in UTF-8.")
    return Calibration(str(path), fileset, sources, sorted(ignored))


def _numbers(text: str, name: str, where: str) -> list[float]:
    try:
        numbers = [float(word) for word in text.split()]
    except ValueError:
        numbers = [math.nan]
    if all(map(math.isfinite, numbers)) and (len(numbers) == 1 or "Table" in name):
        return numbers
    raise InputError(f"{where}: {name} is {text!r}. Write a plain number with a decimal point.")


def for_ek60(settings: Settings, frequency: float) -> Settings:
    """Turn any water properties into sound speed and absorption, all that an EK60's takes."""
    names = {
        "Temperature": "temperature",
        "Salinity": "salinity",
        "AbsorptionDepth": "pressure",
        "Acidity": "pH",
    }
    water = {names[name]: settings[name][0] for name in names if name in settings}
    derived = (
        Environment.of(water).at(frequency) if {"temperature", "salinity"} <= set(water) else {}
    )
    kept = {
        name: each
        for name, each in settings.items()
        if name not in names and not _EK80_ONLY.search(name)
    }
    return {WATER[name]: [value] for name, value in derived.items()} | kept


def as_ecs(settings: Settings) -> str:
    """Write one channel's settings in the one layout that echopype's parser takes."""
    lines = [_RULE, "# ECHOVIEW CALIBRATION SUPPLEMENT (.ECS) FILE (Simrad) #"]
    lines += ["# 1/1/2000 00:00:00 #", _RULE, *["#"] * 6, _RULE, "Version 1.00"]
    lines += [_RULE, "# FILESET SETTINGS #", _RULE, "", _RULE, "# SOURCECAL SETTINGS #", _RULE]
    lines += ["SourceCal T1"]
    lines += [f"{name} = {''.join(f'{v:.9f} ' for v in each)}#" for name, each in settings.items()]
    return "\n".join([*lines, _RULE, "# LOCALCAL SETTINGS #", _RULE, ""])
