"""One pass over a Simrad file: where each ping lies, and the settings that it was made with."""

import json
import re
from collections import Counter
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from ...model.errors import InputError
from ..cache import Arrays, cached
from ..recording import FIX, RECORD, count, table
from ..sources import File
from . import datagrams as dg
from . import nmea
from .triangle import PULSE

_KNOWN = {b"CON0", b"CON1", b"XML0", b"RAW0", b"RAW3", b"RAW4", b"FIL1", b"NME0", b"NME1"}
_KNOWN |= {b"MRU0", b"MRU1", b"TAG0", b"BOT0", b"DEP0", b"IDX0"}
_PER_PING = ("ticks", "transducer_depth", "heave", "roll", "pitch", "temperature", "heading")
_SENSED = re.compile(rb' SoundVelocity="[^"]*"')  # It may change at each ping, and is not used.
_CHANNEL = re.compile(rb'ChannelID="([^"]*)"')
_PLAUSIBLE = {"sound_speed": (300, 2500), "sample_interval": (0, 0.01), "pulse_length": (0, 0.1)}
_WITH_WAVE = ("ES60", "ES70")
_FIRST_SAMPLES = np.dtype([("power", "<i2", 3)])
_WATER = ("Depth", "Acidity", "Salinity", "SoundSpeed", "Temperature")


class Setting(NamedTuple):
    """Everything but the samples that calibration needs of a ping.

    Text fields hold bytes as Latin-1, so that the index can be saved as JSON.
    """

    channel: int
    header: str
    parameter: str = ""
    water: str = ""
    filters: tuple[str, ...] = ()


class Index(NamedTuple):
    """What a file holds."""

    model: str
    sounder: str
    configuration: str
    channels: list[tuple[str, float]]
    on_gpt: list[str]
    """The channels that EK80 software recorded from an EK60's transceiver."""
    settings: list[Setting]
    records: np.ndarray
    fixes: np.ndarray
    pulses: np.ndarray
    """For each record of an ES60 or ES70; of other sounders, empty."""
    repairs: list[str]
    warnings: list[str]


def _name(raw: bytes) -> str:
    return raw.partition(b"\0")[0].decode("latin-1")


def _xml(body: bytes) -> ElementTree.Element:
    return ElementTree.fromstring(body[: body.rfind(b">") + 1])


class _Sounder:
    """What the two families of file have in common."""

    model: str
    name: str
    layout: np.dtype
    channels: list[tuple[str, float]]

    def __init__(self) -> None:
        self.settings: dict[Setting, int] = {}
        self.unusable = 0
        self.pulses = [np.empty(0, PULSE)]
        self.on_gpt: list[str] = []

    def _pings(self, window: dg.Window, kind: bytes) -> tuple[np.ndarray, np.ndarray]:
        """Give the index and header of each ping whose samples fit in its datagram."""
        index = window.of(kind, self.layout)
        header = dg.headers(window.data, window.starts[index], self.layout)
        mode, samples = header["mode"].astype(np.int64), header["count"].astype(np.int64)
        width = 2 * (mode & 1) + (mode >> 8) * np.where(mode & 8, 8, 4)
        fits = self.layout.itemsize + samples * width <= header["length"] + 4
        good = fits & (samples > 0) & (width > 0) & (header["offset"] >= 0)
        self.unusable += int(np.count_nonzero(window.frames["type"] == kind) - good.sum())
        return index[good], header[good]

    def _number(self, setting: Setting) -> int:
        return self.settings.setdefault(setting, len(self.settings))

    def records(self, window: dg.Window) -> np.ndarray:
        raise NotImplementedError


def _distinct(rows: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Give a number for each row, and the bytes of each different row."""
    words = rows.view(np.uint32).reshape(rows.size, rows.itemsize // 4)
    weights = np.random.default_rng(0).integers(2**62, size=words.shape[1], dtype=np.uint64)
    numbers = pd.factorize(words @ (2 * weights + 1))[0]
    first = np.unique(numbers, return_index=True)[1]
    return numbers, [row.tobytes().decode("latin-1") for row in words[first]]


def _pulses(window: dg.Window, index: np.ndarray, header: np.ndarray) -> np.ndarray:
    """Measure the transmit pulse of some pings, leaving out its first sample, which jitters."""
    has_pulse = (header["mode"] & 1 > 0) & (header["offset"] == 0) & (header["count"] > 2)
    has_pulse &= header["transmit_mode"] == 0
    starts = window.starts[index[has_pulse]] + dg.RAW0.itemsize
    counts = np.full(index.size, np.nan)
    counts[has_pulse] = dg.headers(window.data, starts, _FIRST_SAMPLES)["power"][:, 1:].mean(axis=1)
    settings = {"power": header["transmit_power"], "length": header["pulse_length"]}
    return table(PULSE, index.size, counts=counts, **settings)


class _EK60(_Sounder):
    model, layout = "EK60", dg.RAW0

    def __init__(self, configuration: bytes) -> None:
        super().__init__()
        head = np.frombuffer(configuration, dg.CON0, 1)[0]
        stated = re.search(r"E[SA]\d+", _name(head["sounder"]).upper())
        self.name = stated[0] if stated else self.model
        units = np.frombuffer(configuration, dg.TRANSCEIVER, head["count"], dg.CON0.itemsize)
        self.channels = [(_name(unit["name"]), float(unit["frequency"])) for unit in units]

    def records(self, window: dg.Window) -> np.ndarray:
        index, header = self._pings(window, b"RAW0")
        known = (header["channel"] >= 1) & (header["channel"] <= len(self.channels))
        for name, (low, high) in _PLAUSIBLE.items():
            known &= (header[name] > low) & (header[name] < high)
        self.unusable += int((~known).sum())
        index, header = index[known], header[known]
        records = table(RECORD, index.size, position=window.position + window.starts[index])
        records["time"] = dg.to_nanoseconds(header["ticks"])
        records["depth"], records["heave"] = header["transducer_depth"], header["heave"]
        if self.name in _WITH_WAVE:
            self.pulses.append(_pulses(window, index, header))
        for name in _PER_PING:
            header[name] = 0
        header["spare"] = b""
        numbers, kinds = _distinct(header)
        channels = header["channel"][np.unique(numbers, return_index=True)[1]].tolist()
        own = [self._number(Setting(c - 1, kind)) for c, kind in zip(channels, kinds, strict=True)]
        records["setting"] = np.array(own, np.int32)[numbers]
        return records


class _EK80(_Sounder):
    model, layout = "EK80", dg.RAW3

    def __init__(self, configuration: bytes) -> None:
        super().__init__()
        root = _xml(configuration)
        self.name = self.model
        gpt = root.iterfind(".//Transceiver[@TransceiverType='GPT']//Channel")
        self.on_gpt = [channel.attrib["ChannelID"] for channel in gpt]
        mounts = [mount.attrib for mount in root.findall("Transducers/Transducer")]
        self.channels, self.mounts = [], []
        for channel in root.findall(".//Channel[Transducer]"):
            own = channel.findall("Transducer")[0].attrib
            if "EC150" not in channel.attrib["ChannelID"]:  # A current profiler.
                self.channels.append((channel.attrib["ChannelID"], float(own["Frequency"])))
                named = [m for m in mounts if m.get("TransducerName") == own.get("TransducerName")]
                same = [m for m in named if m.get("TransducerSerialNumber") == own["SerialNumber"]]
                self.mounts.append([*same, *named, {}][0])
        self.numbers = {name: number for number, (name, _) in enumerate(self.channels)}
        self.parameters: dict[str, str] = {}
        self.filters: dict[str, dict[bytes, str]] = {}
        self.environment: dict[str, str] = {}
        self.water, self.depths, self.heave = "", self._depths(), 0.0

    def _depths(self) -> list[float]:
        def value(source: dict[str, str], name: str) -> float:
            return float(source.get(name) or 0)

        level = value(self.environment, "WaterLevelDraft")
        extras = {
            "DropKeel": value(self.environment, "DropKeelOffset") - level,
            "Towed": value(self.environment, "TowedBodyDepth"),
        }
        return [
            value(mount, "TransducerOffsetZ")
            + extras.get(mount.get("TransducerMounting", ""), -level)
            for mount in self.mounts
        ]

    def _note_xml(self, body: bytes) -> None:
        if b"<Parameter" in body[:100] and (channel := _CHANNEL.search(body)):
            self.parameters[_name(channel[1])] = _SENSED.sub(b"", body).decode("latin-1")
        elif b"<Environment" in body[:100]:
            self.environment |= _xml(body).attrib
            self.depths = self._depths()
            water = {name: self.environment[name] for name in _WATER if name in self.environment}
            self.water = ElementTree.tostring(ElementTree.Element("Environment", water), "unicode")

    def records(self, window: dg.Window) -> np.ndarray:
        index, header = self._pings(window, b"RAW3")
        time = dg.to_nanoseconds(header["ticks"])
        header["ticks"], header["spare"] = 0, b""
        numbers, kinds = _distinct(header)
        names = [_name(kind.encode("latin-1")[dg.FRAME.itemsize :]) for kind in kinds]
        ping_of = {at: ping for ping, at in enumerate(index.tolist())}
        types, rows = window.frames["type"].tolist(), []
        if not self.water:  # The first pings may come before it.
            bodies = map(window.body, window.of(b"XML0").tolist())
            self._note_xml(next((body for body in bodies if b"<Environment" in body[:100]), b""))
        for at in np.sort(np.r_[index, window.of(b"XML0"), window.of(b"FIL1")]).tolist():
            if types[at] == b"XML0":
                self._note_xml(window.body(at))
            elif types[at] == b"FIL1":
                body = window.body(at)
                self.filters.setdefault(_name(body[4:132]), {})[body[:2]] = body.decode("latin-1")
            elif (
                name := names[numbers[ping := ping_of[at]]]
            ) in self.parameters.keys() & self.numbers:
                channel, filters = self.numbers[name], tuple(self.filters.get(name, {}).values())
                setting = Setting(
                    channel, kinds[numbers[ping]], self.parameters[name], self.water, filters
                )
                rows.append((time[ping], at, self._number(setting), self.depths[channel], 0))
            else:
                self.unusable += 1
        records = np.array(rows, RECORD)
        records["heave"] = self._heave(window, records["position"])
        records["position"] = window.position + window.starts[records["position"]]
        return records

    def _heave(self, window: dg.Window, pings: np.ndarray) -> np.ndarray:
        """Give the last heave that came before each ping."""
        kind, layout = (b"MRU0", dg.MRU0) if window.of(b"MRU0").size else (b"MRU1", dg.MRU1)
        index = window.of(kind, layout)
        heave = np.r_[self.heave, dg.headers(window.data, window.starts[index], layout)["heave"]]
        self.heave = heave[-1]
        return heave[np.searchsorted(index, pings)]


def _sentences(window: dg.Window) -> tuple[np.ndarray, np.ndarray]:
    index = window.of(b"NME0")
    text = window.starts[index] + dg.FRAME.itemsize
    wanted = nmea.holds_position(dg.headers(window.data, text, np.dtype("S6")))
    index, sentences = index[wanted], dg.headers(window.data, text[wanted], nmea.SENTENCE)
    sentences = np.strings.slice(sentences, 0, window.frames["length"][index] - 12)
    return dg.to_nanoseconds(window.frames["ticks"][index]), sentences


def _motion_fixes(window: dg.Window) -> np.ndarray:
    index = window.of(b"MRU1", dg.MRU1)
    motion = dg.headers(window.data, window.starts[index], dg.MRU1)
    time = dg.to_nanoseconds(window.frames["ticks"][index])
    place = {name: motion[name] for name in ("latitude", "longitude")}
    return table(FIX, index.size, time=time, **place)


def _scan(file: File) -> Arrays:
    sounder: _Sounder | None = None
    records, sentences, motion = [], [], []
    types: Counter[bytes] = Counter()
    skipped = 0
    for window in dg.windows(file):
        if sounder is None:
            if window.starts[:1].tolist() != [0]:
                break
            configuration = window.body(0)
            sounder = (_EK60 if window.frames["type"][0] == b"CON0" else _EK80)(configuration)
        records.append(sounder.records(window))
        sentences.append(_sentences(window))
        motion.append(_motion_fixes(window))
        kinds, numbers = np.unique(window.frames["type"].view("<u4"), return_counts=True)
        types.update(dict(zip(kinds.view("S4").tolist(), numbers.tolist(), strict=True)))
        skipped += window.skipped
    if sounder is None:
        raise ValueError("its configuration is cut short")
    fixes, mixed = nmea.read_fixes(*(np.concatenate(part) for part in zip(*sentences, strict=True)))
    repairs = [
        f"skipped {count(number, 'datagram')} of the unknown type {kind.decode('latin-1')}"
        for kind, number in types.items()
        if kind not in _KNOWN
    ]
    if mixed:
        repairs.append(f"dropped {count(mixed, 'GPS fix')} of a second receiver")
    if sounder.unusable:
        repairs.append(
            f"skipped {count(sounder.unusable, 'ping')} with no usable samples or settings"
        )
    damage = f"is cut or damaged: {count(skipped, 'byte')} skipped, all whole pings kept"
    about: list[Any] = [sounder.model, sounder.name, configuration.decode("latin-1")]
    about += [
        sounder.channels,
        sounder.on_gpt,
        list(sounder.settings),
        repairs,
        [damage] if skipped else [],
    ]
    return {
        "records": np.concatenate(records),
        "fixes": fixes if fixes.size else np.concatenate(motion),
        "pulses": np.concatenate(sounder.pulses),
        "about": np.frombuffer(json.dumps(about).encode(), np.uint8),
    }


def read_index(file: File) -> Index:
    """Index a file, or load its index from the cache if the file has not changed."""
    identity = file.identity()
    try:
        arrays = cached("index", identity, lambda: _scan(file))
    except (ValueError, KeyError, ElementTree.ParseError) as error:
        raise InputError(f"{file} is a damaged Simrad file ({error}). Copy it again.") from error
    about: list[Any] = json.loads(arrays["about"].tobytes())
    model, sounder, configuration, channels, on_gpt, settings, repairs, warnings = about
    return Index(
        model,
        sounder,
        configuration,
        [(name, frequency) for name, frequency in channels],
        on_gpt,
        [Setting._make([*setting[:-1], tuple(setting[-1])]) for setting in settings],
        arrays["records"],
        arrays["fixes"],
        arrays["pulses"],
        repairs,
        warnings,
    )
