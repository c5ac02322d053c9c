"""The seabed, or the surface seen from below: the best candidate, followed from ping to ping."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from ...model.chunks import Pings, map_pings
from ...model.decibels import kernel, to_linear
from ...model.echogram import (
    channel_index,
    check_either,
    is_log,
    labelled,
    one_channel,
    pings_of,
    range_axis,
    samples_in,
)
from ...model.graph import fields
from ...model.lines import as_line, range_at
from .candidates import (
    CONTRAST,
    FIELDS,
    MOST,
    RANGE,
    REPEAT,
    SIGHT,
    STRENGTH,
    THICK,
    find_candidates,
)
from .fishfinder import bottom_picks

_FOLLOW = 150  # Pings that a candidate is followed for, each way.
_MISSES, _SEARCH = 20, 60  # A link passes over so many pings that could see it, and so many in all.
_OPEN_WATER, _OUT_OF_VIEW, _FAR_APART = -1, -2, -3  # How a chain ends.
_SELDOM = 120.0  # Seconds between pings, as in MVBS, past which each must speak for itself.
_CLIMB, _CLIFF = 0.5, 5.0  # m/s that any echo may move at, and that a firm one may.
_AGREEMENT = 3.0  # m within which a channel's own pick is the same seabed.

# Strengths, in dB re 1 m2/m2. A faint seabed is no stronger than a dense school.
_HARD, _FIRM, _FAINT = -12.0, -24.0, -27.0
_STRENGTHS, _LASTING = (-30.0, _FIRM, _HARD), (130.0, 70.0, 8.0)  # The pings that each must last.


@kernel
def _link(found: np.ndarray, time: np.ndarray, p: int, k: int, way: int) -> tuple[int, float]:
    """Give the candidate that continues one, or how its chain ends, and the misfit of the step."""
    metres, strength = found[p, k, RANGE], found[p, k, STRENGTH]
    misses, slack = 0, 1 + 0.02 * metres
    for q in range(p + way, min(max(p + way * (_SEARCH + 1), -1), len(found)), way):
        seconds = abs(time[q] - time[q - way]) / 1e9
        if seconds > _SELDOM:
            return _FAR_APART, 0.5
        tolerance = (slack + _CLIMB * seconds) * (1 + 0.05 * (abs(q - p) - 1))
        best, least = -1, np.inf
        for j in range(MOST):
            jump, other = abs(found[q, j, RANGE] - metres), found[q, j, STRENGTH]
            is_firm = q == p + way and min(strength, other) > _FIRM
            misfit = jump / tolerance + abs(other - strength) / 20
            if jump <= tolerance + _CLIFF * seconds * is_firm and misfit < least:
                best, least = q * MOST + j, misfit
        if best >= 0:
            return best, least
        misses += found[q, SIGHT, RANGE] > metres
        if misses > _MISSES:
            break
    leaves = misses < 3 or metres > found[p, SIGHT, RANGE] - 2 * slack
    return _OUT_OF_VIEW if leaves else _OPEN_WATER, 0.5


@kernel
def _is_seabed(
    members: int, span: int, pings: int, strength: float, is_thick: bool, ends: tuple[int, int]
) -> bool:
    """Judge a chain among so many pings: a school ends in open water, and the seabed does not."""
    open_ends = (ends[0] == _OPEN_WATER) + (ends[1] == _OPEN_WATER)
    hidden_ends = (ends[0] <= _OUT_OF_VIEW) + (ends[1] <= _OUT_OF_VIEW)
    if hidden_ends == 2 and _FAR_APART in ends:
        return True
    if is_thick:
        return strength > _FAINT and not open_ends and members >= min(3, pings)
    if hidden_ends == 2 and members >= 3:  # It fills the recording.
        return True
    if members == pings:
        return strength > (_FIRM if members == 1 else _STRENGTHS[0])
    if open_ends == 2 and strength < _FIRM + 2:
        return False
    return bool(span * (1 + hidden_ends) >= np.interp(strength, _STRENGTHS, _LASTING))


@kernel
def _judge(
    found: np.ndarray, links: np.ndarray, seeing: np.ndarray, p: int, k: int
) -> tuple[float, float]:
    """Give the score of the chain through a candidate, -inf if it is no seabed, and its density."""
    members, span, back, on = 1, 1, 0, 0
    strength, thick, repeat = found[p, k, STRENGTH], found[p, k, THICK], found[p, k, REPEAT]
    for way in range(2):
        q, link = p, links[way, p * MOST + k]
        while link >= 0 and abs(link // MOST - p) <= _FOLLOW:
            q, j = divmod(link, MOST)
            members, strength = members + 1, strength + found[q, j, STRENGTH]
            thick, repeat = thick + found[q, j, THICK], repeat + found[q, j, REPEAT]
            link = links[way, link]
        span, back, on = span + abs(seeing[q] - seeing[p]), on, link
    strength, thick, density = strength / members, thick / members, min(members / span, 1.0)
    pings = seeing[p + _FOLLOW] - seeing[p - _FOLLOW]
    is_seabed = _is_seabed(members, span, pings, strength, thick > 0.4, (back, on))
    if density < 0.4 or repeat > 0.7 * members or not is_seabed:
        return -np.inf, 0.0
    if members == 1 and _FAR_APART in (back, on):
        # An average of many pings holds the seabed at several depths; the water ends at the first.
        return -found[p, k, RANGE] + min(
            strength - np.nanmax(found[p, :MOST, STRENGTH]) + 20, 0
        ) * 1e3, 1.0
    # Lasting counts for most, and strength for less once it is that of a firm seabed.
    return 40 * np.log10(members) + min(strength, -20) + 0.3 * strength - 8 * thick, density


@kernel
def _follow(
    found: np.ndarray, time: np.ndarray, depth: np.ndarray, slope: np.ndarray
) -> np.ndarray:
    """Give each ping's range, depth and confidence."""
    links = np.full((2, len(found) * MOST), _OPEN_WATER)
    misfits = np.zeros(len(found) * MOST)
    for p in range(len(found)):
        for k in range(MOST):
            if found[p, k, RANGE] == found[p, k, RANGE]:
                for way in range(2):
                    links[way, p * MOST + k], misfit = _link(found, time, p, k, 2 * way - 1)
                    misfits[p * MOST + k] += misfit
    seeing = np.cumsum(found[:, SIGHT, RANGE] > 0)
    picks = np.full((depth.size, 3), np.nan)
    for row in range(depth.size):
        p, best, second, picks[row, 2] = row + _FOLLOW + _SEARCH, -np.inf, -np.inf, 0.0
        for k in range(MOST):
            own = found[p, k]
            if own[RANGE] == own[RANGE]:
                score, density = _judge(found, links, seeing, p, k)
                score += 0.2 * own[STRENGTH] - 5 * misfits[p * MOST + k]
                second = max(second, min(score, best))
                if score > best:
                    best, picks[row, 0] = score, own[RANGE]
                    clear = min(own[CONTRAST] / 30, 1.0) / (1 + misfits[p * MOST + k] ** 2 / 2)
                    picks[row, 2] = density * clear
        if second > -np.inf:
            picks[row, 2] *= min(0.5 + (best - second) / 20, 1.0)
        picks[row, 1] = depth[row] + slope[row] * picks[row, 0]
    return picks


def _picks(survey: xr.Dataset, channel: int | None, threshold: float, edge: float) -> xr.DataArray:
    """Give the range, depth and confidence on one channel, or on all."""
    size, (start, spacing) = samples_in(survey, 0.15), range_axis(survey)
    grid: dict[str, Any] = {"start": start - spacing / 2, "step": size * spacing, "size": size}
    search = partial(find_candidates, **grid, threshold=to_linear(threshold), level=to_linear(edge))
    names = ("Sv", "near_range", "far_range", "transducer_depth", "passive")
    inputs = pings_of(survey, *names, channel=channel)
    shape = {"candidate": MOST + 1, "field": FIELDS}
    found = map_pings(search, survey, *inputs, name="candidates", trailing=shape)
    wide = [Pings(found, dtype=np.float32), Pings(survey["ping_time"])]
    inputs = [each.with_halo(_FOLLOW + _SEARCH) for each in wide]
    inputs += pings_of(survey, "transducer_depth", "depth_per_range", channel=channel)
    return map_pings(_follow, survey, *inputs, name="seabed", trailing={"field": 3}, dtype=float)


def find_seabed(
    survey: xr.Dataset,
    *,
    frequency: float | str | None = None,
    threshold: float = -35.0,
    edge: float = -50.0,
) -> xr.Dataset:
    """Find the seabed, or the surface if the transducer looks up.

    Strong echoes that rise out of quieter water are linked from ping to ping. The seabed is
    the chain that lasts longest and is strongest, and that is not the second echo of another.
    It is sought between the survey's limits, and needs no cleaning first.

    Parameters
    ----------
    survey : xarray.Dataset
        An echogram. In a fish finder's log the bottom is the lasting, rising edge of the brightest
        band, with the logged depth favoured, and `threshold` and `edge` are not used.
    frequency : float or str, optional
        The channel, in Hz or by name. By default the nearest to 38 kHz.
    threshold : float, default -35.0
        The least peak Sv of the seabed, in dB re 1 m-1.
    edge : float, default -50.0
        The line lies where the echo rises through this Sv, or out of a school that lies on it.

    Returns
    -------
    xarray.Dataset
        On `ping_time`: `seabed_range` and `seabed_depth` in metres, with no offset and NaN
        where there is none; and `confidence` from 0 to 1, which ranks picks but is not a
        probability. Lazy if `survey` is.

    Examples
    --------
    >>> scene = sl.simulate.scene(pings=100)
    >>> seabed = find_seabed(scene.survey, frequency=38e3)
    >>> bool(abs(seabed.seabed_depth - scene.truth.seabed_depth).median() < 0.3)
    True
    """
    survey = check_either(survey)
    if is_log(survey):
        picks = bottom_picks(one_channel(survey, frequency))
    else:
        picks = _picks(survey, channel_index(survey, frequency), threshold, edge)
    ranges, depths, confidence = (
        xr.DataArray(each, dims="ping_time") for each in fields(picks.data)
    )
    channel = channel_index(survey, frequency)
    return xr.Dataset(
        {
            "seabed_range": as_line(survey, ranges, "range", "seabed_range", channel),
            "seabed_depth": as_line(survey, depths, "depth", "seabed_depth"),
            "confidence": labelled(confidence, survey, "confidence", units="1"),
        }
    )


def _sooner(
    line: np.ndarray, picks: np.ndarray, time: np.ndarray, trusted: Sequence[Any]
) -> np.ndarray:
    own = picks[:, 0]
    is_sooner = (own < line) & (line - own < _AGREEMENT + 0.02 * own)
    for start, end in trusted:
        is_sooner &= (time < start) | (time > end)
    return np.where(is_sooner, own, line)


def seabed_by_channel(
    survey: xr.Dataset,
    depth: xr.DataArray,
    trusted: Sequence[Any],
    *,
    threshold: float,
    edge: float,
) -> xr.DataArray:
    """Give the range of a seabed on each channel: a wider beam or longer pulse meets it sooner.

    Within the `trusted` (start, end) times, it is left as it is.
    """
    line = range_at(survey, depth)
    if survey.sizes["channel"] == 1:
        return line
    inputs = (
        Pings(line),
        Pings(_picks(survey, None, threshold, edge)),
        Pings(survey["ping_time"], dtype="M8[ns]"),
    )
    return map_pings(partial(_sooner, trusted=trusted), survey, *inputs, name="sooner", dtype=float)
