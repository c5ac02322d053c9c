"""Seeded, simulated surveys whose every echo is known."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import ndimage

from ..model.decibels import to_decibels, to_linear
from ..model.echogram import DIMS, make_echogram
from ..model.errors import require_positive

SOUND_SPEED, PULSE, BEAM_WIDTH = 1490.0, 1.024e-3, 7.0
SPACING = SOUND_SPEED * PULSE / 8
_KHZ = [18, 38, 70, 120, 200]
_ABSORPTION = [0.0027, 0.0098, 0.0225, 0.0375, 0.0525]  # dB/m
_NOISE = [-143, -146, -146, -140, -132]  # dB at 1 m
_SHIP_DEPTH, _TURN, _LANE = 5.0, 240, 1000.0  # m, s, m


@dataclass(frozen=True)
class Species:
    """The (mean, deviation) of each trait of a species' schools. Species overlap in all."""

    depth: tuple[float, float]
    """As a share of the water column."""
    length: tuple[float, float]
    height: tuple[float, float]
    sv: tuple[float, float]
    response: tuple[float, ...]
    """dB above 38 kHz, at 18, 38, 70, 120 and 200 kHz."""


SPECIES = {
    "herring": Species((0.68, 0.14), (80, 30), (11, 4), (-45, 4), (2, 0, -1.5, -2.5, -3.5)),
    "sprat": Species((0.45, 0.16), (60, 25), (8, 3), (-50, 4), (1, 0, -1, -1, -2)),
    "mackerel": Species((0.38, 0.15), (75, 30), (9, 3), (-54, 3), (0, 0, 0, 1.5, 4)),
}


@dataclass(frozen=True)
class Scene:
    """A simulated survey and its truth.

    Attributes
    ----------
    survey : xarray.Dataset
        The echogram as a sounder would record it, in memory.
    truth : xarray.Dataset
        `Sv` of the animals alone, speckle included; the number of the `school` and of the single
        `fish` in each sample, or 0; `seabed_depth` and `seabed_range`; and where there is
        `interference`, and which pings are `attenuated` or `lost`.
    schools : pandas.DataFrame
        Each school's species, middle ping, depth, length and height in metres, and Sv at 38 kHz.
    """

    survey: xr.Dataset
    truth: xr.Dataset
    schools: pd.DataFrame

    @property
    def water(self) -> xr.Dataset:
        """Give the animals alone, limited to the water between the ring-down and the seabed."""
        far = np.fmin(self.survey["far_range"], self.truth["seabed_range"] - 0.5)
        near = xr.full_like(self.survey["near_range"], 5.0)
        return self.survey.assign(Sv=self.truth["Sv"], near_range=near, far_range=far)


def _smooth(rng: np.random.Generator, shape: tuple[int, ...], scale: Sequence[float]) -> np.ndarray:
    """Give a random field of unit variance that varies over `scale` cells."""
    coarse = [int(size / step) + 4 for size, step in zip(shape, scale, strict=True)]
    field = ndimage.zoom(rng.standard_normal(coarse, np.float32), scale, order=2, prefilter=False)
    return field[tuple(map(slice, shape))] * np.float32(1.35 ** len(shape))


def _speckle(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Give Rayleigh fading of unit mean, smoothed down each ping by the pulse."""
    pulse = np.array([0.35, 0.61, 0.61, 0.35], np.float32)
    waves = ndimage.correlate1d(rng.standard_normal((2, *shape), np.float32), pulse, mode="wrap")
    return (waves**2).sum(axis=0) / (2 * (pulse**2).sum())


def _course(pings: int, transects: int, speed: float, start: str) -> dict[str, np.ndarray]:
    """Steer parallel east-west transects, with the sounder off in the turns."""
    per_line = -(-pings // transects)
    line, step = np.divmod(np.arange(pings), per_line)
    east = speed * np.where(line % 2, per_line - 1 - step, step)
    latitude = 57.0 + line * _LANE * (speed > 0) / 111_360
    return {
        "ping_time": np.datetime64(start, "ns") + (np.arange(pings) + _TURN * line).astype("m8[s]"),
        "latitude": latitude if speed else np.full(pings, np.nan),
        "longitude": 1.5 + east / 60_772 if speed else np.full(pings, np.nan),
    }


class _Water:
    """The animals of a scene, as linear sv on (channel, ping, sample)."""

    def __init__(
        self, rng: np.random.Generator, khz: np.ndarray, depth: np.ndarray, floor: np.ndarray
    ) -> None:
        self.rng, self.khz, self.depth, self.floor = rng, khz, depth, floor
        self.sv = np.zeros((khz.size, *depth.shape), np.float32)
        self.school, self.fish = np.zeros((2, *depth.shape), np.int32)

    def gain(self, response: Any) -> np.ndarray:
        return to_linear(np.interp(self.khz, _KHZ, response)).astype(np.float32)[:, None, None]

    def add_plankton(self) -> None:
        pings = len(self.depth)
        centre = 0.24 * self.floor.mean() + 3 * _smooth(self.rng, (pings,), [120])[:, None]
        patches = _smooth(self.rng, self.depth.shape, [14, 7])
        layer = to_linear(-78 + 2.2 * patches) * np.exp(-(((self.depth - centre) / 5) ** 2))
        self.sv += (layer + to_linear(-90 + 2 * patches)) * self.gain([-5, 0, 4, 7, 8])

    def add_schools(self, count: int, metres_per_ping: float) -> pd.DataFrame:
        rng, pings, rows = self.rng, len(self.depth), []
        for number, slot in enumerate(np.arange(count), 1):
            name = str(rng.choice(list(SPECIES)))
            species, ping = SPECIES[name], int((slot + rng.uniform(0.3, 0.7)) * pings / count)
            length, height = (
                max(rng.normal(*species.length), 30),
                max(rng.normal(*species.height), 4.5),
            )
            floor, sv = self.floor[ping], rng.normal(*species.sv)
            depth = np.clip(
                rng.normal(*species.depth) * floor, 13 + height / 2, floor - height / 2 - 2
            )
            reach = int(length / metres_per_ping) + 1
            near = slice(max(ping - reach, 0), min(ping + reach, pings))
            x = (np.arange(near.start, near.stop) - ping)[:, None] * metres_per_ping / (length / 2)
            y = (self.depth[near] - depth) / (height / 2) + rng.normal(0, 0.25) * x
            texture = _smooth(rng, y.shape, [3, 12])
            radius = np.hypot(x, y) * np.exp(0.13 * texture)
            inside = (radius < 1) & (self.depth[near] < self.floor[near, None])
            body = to_linear(sv + 3 + 2 * texture - 9 * radius**3) * inside
            self.sv[:, near] += body * self.gain(species.response + rng.normal(0, 1, len(_KHZ)))
            self.school[near][inside] = number
            rows.append((name, ping, depth, length, height, sv))
        columns = ["species", "ping", "depth", "length", "height", "Sv"]
        return pd.DataFrame(rows, pd.RangeIndex(1, count + 1, name="school"), columns)

    def add_fish(self, count: int, metres_per_ping: float) -> None:
        """Add single fish, each an arch as the beam passes over it. They do not speckle."""
        rng, pings = self.rng, len(self.depth)
        for number in range(1, count + 1):
            ping = rng.uniform(0, pings - 1)
            depth = rng.uniform(12, max(self.floor[int(ping)] - 2, 13))
            near = slice(max(int(ping) - 12, 0), min(int(ping) + 13, pings))
            aside = (np.arange(near.start, near.stop) - ping)[:, None] * metres_per_ping
            slant = np.hypot(aside, depth - _SHIP_DEPTH)
            beam = -6 * (np.degrees(np.arcsin(aside / slant)) / (BEAM_WIDTH / 2)) ** 2
            along = (self.depth[near] - _SHIP_DEPTH - slant) / (2 * SPACING)
            shape = np.maximum(beam - 6 * along**2, -99)
            echo = to_linear(rng.normal(-41, 4) + 22 - 20 * np.log10(slant) + shape) * (shape > -25)
            self.sv[:, near] += echo * self.gain([1, 0, -1, -2, -2])
            self.fish[near][shape > -25] = number


def _echo(behind: np.ndarray, peak: np.ndarray | float, spread: np.ndarray) -> np.ndarray:
    """Give a boundary's sv by metres behind it: a steep rise, a fall, and a long tail."""
    rise = peak + np.minimum(behind - 0.4, 0) * 110 / (1 + spread)
    body = rise - np.maximum(behind - 0.5, 0) * 17 / (1 + 2 * spread)
    tail = rise - 38 - 16 * np.log10(1 + np.maximum(behind, 0))
    return to_linear(np.maximum(np.maximum(body, tail), -250)).astype(np.float32)


def _boundaries(
    rng: np.random.Generator, ranges: np.ndarray, floor: np.ndarray, draft: np.ndarray
) -> np.ndarray:
    """Give the seabed's echo and its second, by way of the surface."""
    floor, hardness = floor[:, None], -9 + 3 * _smooth(rng, floor.shape, [40])[:, None]
    first = _echo(ranges - floor, hardness, floor / 300)
    return first + _echo(ranges - 2 * floor - draft[:, None], 1.5 * hardness - 17, floor / 60)


def _faults(rng: np.random.Generator, shape: tuple[int, ...], on: bool) -> dict[str, np.ndarray]:
    channels, pings, samples = shape
    interference = np.zeros(shape, bool)
    for ping in range(7, pings * on, 23):
        top = ping * 37 % samples
        interference[ping // 23 % channels, ping, top : top + rng.integers(30, 90)] = True
    attenuated = ndimage.binary_dilation(rng.random(pings) < 0.003 * on)
    lost = rng.random((channels, pings)) < 0.004 * on
    lost[0] &= ~lost[1:].all(axis=0)  # A ping that every channel lost would leave no trace.
    return {"interference": interference, "attenuated": attenuated, "lost": lost}


def scene(
    *,
    pings: int = 600,
    transects: int = 1,
    seed: int = 0,
    frequencies: Sequence[float] = (38e3, 120e3, 200e3),
    max_range: float = 150.0,
    seabed: float | None = 62.0,
    speed: float = 4.0,
    heave: float = 0.5,
    faults: bool = True,
    start: str = "2024-06-01T08:00",
) -> Scene:
    """Simulate a ship's echosounder survey, with a ping each second.

    It has schools of three species, single fish, a plankton layer, speckle, ring-down,
    noise that grows with range, and a seabed with a second echo.

    Parameters
    ----------
    pings : int, default 600
        Pings in all.
    transects : int, default 1
        Parallel transects 1 km apart, with a pause between them.
    seed : int, default 0
        The same seed gives the same scene.
    frequencies : sequence of float
        Hz, ascending, from 18 to 200 kHz.
    max_range : float, default 150.0
        Metres recorded.
    seabed : float or None, default 62.0
        The mean depth in metres, or None for water deeper than the range.
    speed : float, default 4.0
        m/s. At 0 there is no GPS, and the animals drift past at one knot.
    heave : float, default 0.5
        Metres that the ship rises and falls by.
    faults : bool, default True
        Whether to add interference, and attenuated and lost pings.
    start : str
        The time of the first ping, UTC.

    Returns
    -------
    Scene

    Examples
    --------
    >>> made = scene(pings=200, seed=1)
    >>> dict(made.survey.Sv.sizes), len(made.schools)
    ({'channel': 3, 'ping_time': 200, 'range': 787}, 4)
    """
    require_positive(pings=pings, transects=transects, max_range=max_range)
    rng, khz = np.random.default_rng(seed), np.asarray(frequencies) / 1e3
    ranges = (SPACING * np.arange(round(max_range / SPACING) + 1)).astype(np.float32)
    swell = np.sin(np.arange(pings) * 2 * np.pi / 7.3) * (0.7 + 0.2 * _smooth(rng, (pings,), [25]))
    draft = np.round(_SHIP_DEPTH + heave * swell, 2)
    relief = 0.11 * _smooth(rng, (pings,), [170]) + 0.008 * _smooth(rng, (pings,), [15])
    floor = seabed * (1 + relief) if seabed else np.full(pings, max_range + _SHIP_DEPTH)
    depth = ranges + draft[:, None].astype(np.float32)

    water, metres_per_ping = _Water(rng, khz, depth, floor), speed or 0.51
    water.add_plankton()
    schools = water.add_schools(int(pings * metres_per_ping / 180), metres_per_ping)
    water.sv *= _speckle(rng, water.sv.shape)
    water.add_fish(int(pings * metres_per_ping / 25), metres_per_ping)
    bed = np.zeros_like(water.sv)
    if seabed:
        water.sv *= depth < floor[:, None]
        bed += _boundaries(rng, ranges, floor - draft, draft) * water.gain([2, 0, -1, -3, -5])
        bed *= 0.3 + 0.7 * _speckle(rng, bed.shape)

    fault, absorption = _faults(rng, bed.shape, faults), np.interp(khz, _KHZ, _ABSORPTION)
    gain = 20 * np.log10(np.maximum(ranges, 1)) + 2 * absorption[:, None, None] * ranges
    noise = to_linear(gain + np.interp(khz, _KHZ, _NOISE)[:, None, None]).astype(np.float32)
    noise = noise * _speckle(rng, bed.shape) * np.where(fault["interference"], np.float32(2e5), 1)
    ringing = np.where(ranges < 0.9, 5, -36 - ranges * (8 + khz[:, None, None] / 10))
    sv = (water.sv + bed) * np.where(fault["attenuated"], 0.04, 1).astype(np.float32)[:, None]
    sv = to_decibels(sv + noise + to_linear(np.maximum(ringing, -250)).astype(np.float32))
    sv[..., :3] = sv[fault["lost"]] = np.nan

    survey = make_echogram(
        sv,
        frequency=frequencies,
        range=SPACING * np.arange(ranges.size),
        transducer_depth=draft,
        absorption=absorption,
        sound_speed=SOUND_SPEED,
        pulse_duration=PULSE,
        beam_width=BEAM_WIDTH,
        attrs={"instrument": "simulated EK60"},
        **_course(pings, transects, speed, start),
    )
    bottom = floor if seabed else np.full(pings, np.nan)
    truth = {
        "Sv": (DIMS, to_decibels(water.sv)),
        "school": (DIMS[1:], water.school),
        "fish": (DIMS[1:], water.fish),
        "seabed_depth": (DIMS[1], bottom),
        "seabed_range": (DIMS[1], bottom - draft),
        "interference": (DIMS, fault["interference"]),
        "attenuated": (DIMS[1], fault["attenuated"]),
        "lost": (DIMS[:2], fault["lost"]),
    }
    return Scene(survey, xr.Dataset(truth, survey.coords), schools)


def survey(**settings: Any) -> xr.Dataset:
    """Simulate an echogram alone; the settings are those of `scene`.

    Examples
    --------
    >>> survey(pings=10, frequencies=[38e3]).Sv.shape
    (1, 10, 787)
    """
    return scene(**settings).survey
