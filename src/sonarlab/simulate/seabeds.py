"""Simulated seabeds of every kind, with an automatic line that goes wrong as real ones do."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from ..model.decibels import to_decibels
from ..model.echogram import make_echogram
from ..model.errors import require_positive
from ..model.provenance import simulation
from . import conditions
from .water import smooth, speckle

_DEEP = 200.0  # m, beyond which the ground is seldom level across a beam.
_DB = np.float32(np.log(10) / 10)


@dataclass(frozen=True)
class Seabed:
    """A simulated `survey` at 38 kHz, the `true` range of its seabed, and an `automatic` line."""

    survey: xr.Dataset
    true: xr.DataArray
    automatic: xr.DataArray


def from_decibels(decibels: Any) -> np.ndarray:
    """Give linear values as float32, which is several times faster."""
    return np.exp(np.maximum(decibels, -200).astype(np.float32) * _DB)


def between(rng: np.random.Generator, low: float, high: Any) -> float:
    """Draw a number evenly on a log scale."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def boundary(behind: np.ndarray, peak: Any, rise: Any, fall: Any, tail: float) -> np.ndarray:
    """Give a boundary's dB by the metres behind its edge: a rise, a fall, and a long tail."""
    edge = peak + np.clip(behind / rise - 1, -9, 0) * 35
    past = np.maximum(behind - rise, 0)
    return edge - np.minimum(past * 10 / fall, tail + 14 * np.log10(1 + past / fall / 3))


def _stretches(rng: np.random.Generator, pings: int, each: Any, longest: float) -> list[slice]:
    starts = rng.integers(0, pings, rng.poisson(pings / each))
    return [slice(start, start + round(between(rng, 1, longest))) for start in starts]


def _animals(
    rng: np.random.Generator, ranges: np.ndarray, floor: np.ndarray, sv: np.ndarray
) -> list[tuple[slice, np.ndarray]]:
    """Add schools and plankton, many on the seabed; give the tops that could pass for it."""
    tops, depth = [], float(floor.mean())
    for own in _stretches(rng, floor.size, 110, 120):
        height = min(between(rng, 1, 30), 0.6 * depth)
        along = np.sin(np.linspace(0.25, 2.9, floor[own].size)) ** rng.uniform(0.1, 1)
        gap = rng.choice([0, 0, rng.uniform(0, 4), rng.uniform(0, 0.8 * depth)])
        base = (
            floor[own] - gap
            if gap < 4 or rng.random() < 0.3
            else floor[own].min() - gap + 0 * along
        )
        top = base - height * along * np.exp(0.1 * rng.standard_normal(along.size))
        softness, level = between(rng, 0.2, 4), rng.uniform(-58, -27)
        inside = np.minimum(ranges - top[:, None], base[:, None] + softness - ranges) / softness
        sv[own] += from_decibels(level + 25 * np.clip(inside - 1, -6, 0))
        tops += [(own, top)] * (level > -48)
    return tops


def _roughened(survey: xr.Dataset, floor: np.ndarray, rng: np.random.Generator) -> xr.Dataset:
    """Plant each condition of a rough sea with a chance of one in three."""
    is_thick, is_soft, has_air, has_alias, is_windy = rng.random(5) < 1 / 3
    if is_thick or floor.min() > _DEEP:
        survey = conditions.thickened(survey, floor, between(rng, 0.015, 0.1) * floor.min())
    if is_soft:
        survey = conditions.softened(survey, floor, rng.uniform(5, 25))
    if has_air:
        depths = conditions.air_depths(rng, floor.size, min(floor.min() / 3, 15))
        under = np.broadcast_to(survey["range"].values, survey["Sv"].shape[1:])
        survey = conditions.with_echoes(survey, conditions.air(rng, under, depths))
    if has_alias:
        alias = conditions.false_seabed(rng, survey, rng.uniform(-70, -50))
        survey = conditions.with_echoes(survey, alias)
    if is_windy:
        bad = conditions.bad_pings(rng, floor.size, rng.uniform(0.1, 0.5))
        survey = conditions.weakened(survey, bad, rng.uniform(6, 15))
    return survey


def seabed(
    *,
    pings: int = 2000,
    seed: int = 0,
    depth: float | None = None,
    spacing: float | None = None,
    slope: float | None = None,
    peak: float | None = None,
    wrong: float = 0.01,
    rough: bool = False,
) -> Seabed:
    """Simulate a seabed with slopes, soft ground, further echoes, animals on it, noise and faults.

    Parameters
    ----------
    pings : int, default 2000
    seed : int, default 0
        It also draws whatever is not given, from wide ranges.
    depth : float, optional
        Metres, typically; from 4 to 500.
    spacing : float, optional
        Metres between samples; from 0.03 to 0.5.
    slope : float, optional
        The metres by which the seabed typically changes in a ping; up to 1.2.
    peak : float, optional
        The Sv of level ground, in dB re 1 m-1; from -28 to 5.
    wrong : float, default 0.01
        The share of pings in which the automatic line is off by 3.31 m or more.
    rough : bool, default False
        Whether to add some conditions of a rough sea: a seabed up to 25 dB softer, or with the
        thick echo of a deep slope; air; up to half of the pings weakened; and a false seabed.

    Returns
    -------
    Seabed

    Examples
    --------
    >>> made = seabed(pings=1000, depth=80)
    >>> round(float((abs(made.automatic - made.true) >= 3.31).mean()), 2)
    0.01
    """
    rng = np.random.default_rng(seed)
    drawn = between(rng, 4, 500), rng.uniform(-28, 5), between(rng, 0.003, 1.2)
    depth, peak = depth or drawn[0], drawn[1] if peak is None else peak
    slope = min(drawn[2], depth / 60) if slope is None else slope
    require_positive(pings=pings, depth=depth)
    wave = max(3.0, min(150.0, 0.15 * depth / max(slope, 1e-3)))
    floor = depth * np.exp(slope * wave / depth * smooth(rng, (pings,), [wave]).clip(-2.5, 2.5))
    floor += rng.uniform(0, min(0.8, depth / 30)) * np.sin(np.arange(pings) * rng.uniform(0.4, 1.5))
    reach = floor.max() * rng.choice([1.02, 1.2, 2.3, 3.4]) + rng.uniform(2, 25)
    spacing = spacing or max(between(rng, 0.03, 0.5), min(reach / 900, 0.5))
    ranges = (
        spacing * np.arange(min(round(reach / spacing), round(floor.max() / spacing) + 900))
    ).astype(np.float32)

    shape, column = (pings, ranges.size), floor.astype(np.float32)[:, None]
    steep = (
        np.abs(np.gradient(floor) if pings > 1 else floor * 0)[:, None]
        * between(rng, 0.3, 4)
        * min(depth / 100, 2)
    )
    rise = (max(between(rng, 0.1, 0.9), spacing) + 0.6 * steep).astype(np.float32)
    fall = (between(rng, 0.15, 1.5) + 1.5 * steep + depth / 300).astype(np.float32)
    ground = (
        peak
        + 4 * smooth(rng, (pings,), [60])[:, None]
        - 6 * np.log10(1 + steep)
        + rng.normal(0, 1.5, column.shape)
    )
    ground, tail = ground.astype(np.float32), rng.uniform(15, 50)
    bed = from_decibels(boundary(ranges - column, ground, rise, fall, tail))
    layer = floor + rng.uniform(1.5, 12) + smooth(rng, (pings,), [80])
    echoes = [(layer[:, None], rng.uniform(-45, -8))] + [
        (column * n + rng.uniform(0, min(9, depth)) * (n - 1), loss * (n - 1))
        for loss in [rng.uniform(-35, 3)]
        for n in range(2, min(int(ranges[-1] / floor.min()) + 1, 6))
    ]
    for at, loss in echoes:
        bed += from_decibels(
            boundary(ranges - at.astype(np.float32), ground + loss, 1.5 * rise, 1.6 * fall, tail)
        )
    sv = from_decibels(
        rng.uniform(-95, -55) + rng.uniform(1, 7) * smooth(rng, shape, [60, max(2, 4 / spacing)])
    )
    sv += from_decibels(
        rng.uniform(-90, -48) - np.abs(column - ranges) * between(rng, 0.3, 4)
    )  # Plankton.
    tops = _animals(rng, ranges, floor, sv)
    grain = rng.uniform(0.3, 1)
    sv = (sv * (ranges < column + rise) + bed) * (1 - grain + grain * speckle(rng, shape))
    dropouts = _stretches(rng, pings, 250, 8)
    spikes = _stretches(rng, pings, rng.choice([12, 200]), 1.4)
    for own in dropouts:
        sv[own] *= from_decibels(np.array(rng.uniform(-28, -8)))
    gain = 20 * np.log10(np.maximum(ranges, 1)) + ranges * between(rng, 0.005, 0.1)
    noise = from_decibels(
        gain - gain[int(depth / spacing) % ranges.size] + min(rng.uniform(-120, -45), peak - 25)
    )
    sv += noise * rng.standard_exponential(shape, np.float32) + from_decibels(
        rng.uniform(-10, 20) - ranges * between(rng, 12, 60)
    )
    for own in spikes:
        sv[own] += from_decibels(
            rng.uniform(-60, -20)
            - 40 * ((ranges - rng.uniform(0, reach)) / between(rng, 1, 30)) ** 4
        )
    sv[rng.random(pings) < 0.003] = np.nan

    time = np.datetime64("2024-06-01T08:00", "ns") + np.arange(pings).astype("m8[s]")
    survey = make_echogram(
        to_decibels(sv)[None],
        frequency=[38e3],
        ping_time=time,
        range=spacing * np.arange(ranges.size),
        attrs=simulation(),
    )
    if rough:
        survey = _roughened(survey, floor, np.random.default_rng([seed, 1]))
    picks = tops + [
        (own, floor[own] * rng.uniform(0.2, 0.9))
        for own in dropouts + spikes[:: 1 + len(spikes) * 200 // pings]
    ]
    picks += [
        (own, np.ravel(at)[own]) for at, _ in echoes[:2] for own in _stretches(rng, pings, 200, 40)
    ]
    picks += [(own, floor[own] + rng.uniform(3.4, 9)) for own in _stretches(rng, pings, 300, 30)]
    line = floor + rng.uniform(-0.7, 0.3) + rng.normal(0, rng.uniform(0.01, 0.2), pings)
    left = round(wrong * pings)
    for own, pick in (picks[i] for i in rng.permutation(len(picks))):
        count = int(np.searchsorted(np.cumsum(np.abs(pick - floor[own]) >= 3.31), left + 1))
        line[own][:count] = pick[:count].clip(0.5, ranges[-1])
        if (left := round(wrong * pings) - int((np.abs(line - floor) >= 3.31).sum())) <= 0:
            break
    true, automatic = (
        xr.DataArray(each, {"ping_time": time}, name="seabed_range") for each in (floor, line)
    )
    return Seabed(survey, true, automatic)


def moved(line: np.ndarray, rng: np.random.Generator, far: float, share: float = 0.3) -> np.ndarray:
    """Move stretches of a line by 3.5 to 15 m either way, within 0 to `far`: short, and long."""
    out = line.copy()
    for _ in range(50 + line.size // 10):
        if np.mean(np.abs(out - line) > 0) >= share:
            break
        size = round(between(rng, 1, max(min(0.6 * line.size, 400), 1.1)))
        own = slice(start := rng.integers(0, line.size - size + 1), start + size)
        ramp = (
            np.sin(np.linspace(0, np.pi, size + 2)[1:-1]) * 1.5
            if size > 15 and rng.random() < 0.6
            else 1
        )
        new = line[own] + rng.choice([-1, 1]) * rng.uniform(3.5, 15) * np.minimum(ramp, 1)
        out[own] = np.where((new > 0.5) & (new < far), new, out[own])
    return out
