"""Narrowing the water that counts."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from ..model.chunks import Pings, map_pings
from ..model.decibels import kernel
from ..model.echogram import (
    at_every_ping,
    channel_index,
    check,
    compact,
    on_pings,
    pings_of,
    with_step,
)
from ..model.errors import InputError
from ..model.graph import fields

_SHORT_GAP, _REACH = 10, 500  # pings
_LONG_AGO = 20 * 60e9  # ns
_IN_RANGE = 0.9  # Of the ping's range: a line further out may be leaving the recording.
_FAINT, _STRONG, _UNMISTAKABLE = -50.0, -30.0, -15.0  # dB


@kernel
def _adjoining(line: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the index of the last value up to each ping, and of the next one from it."""
    before, after = np.empty(line.size, np.int64), np.empty(line.size, np.int64)
    last, following = -2 * line.size, 3 * line.size
    for p in range(line.size):
        q = line.size - 1 - p
        last = before[p] = p if line[p] == line[p] else last
        following = after[q] = q if line[q] == line[q] else following
    return before, after


@kernel
def _near(line: np.ndarray, near: np.ndarray) -> np.ndarray:
    (before, after), out = _adjoining(line), near.copy()
    for row in range(near.size):
        p = row + _SHORT_GAP
        for q in (before[p], after[p]):
            if abs(q - p) <= _SHORT_GAP:
                out[row] = max(out[row], line[q])
    return out


@kernel
def _far(
    line: np.ndarray, time: np.ndarray, far: np.ndarray, sv: np.ndarray, ranges: np.ndarray
) -> np.ndarray:
    """Give each ping's far limit, and whether its seabed was lost."""
    before, after = _adjoining(line)
    out = np.zeros((far.size, 2))
    for row in range(far.size):
        p, nearer, gap, sides = row + _REACH, np.inf, 0, 0
        for way, q in ((-1, before[p]), (1, after[p])):
            if abs(q - p) <= _REACH and abs(time[q] - time[p]) < _LONG_AGO:
                nearer, gap = min(nearer, line[q]), gap + abs(q - p)
                sides += line[q] < _IN_RANGE * far[row]
            else:  # The gap goes on for as long as there are pings.
                rest = time[p + 1 : p + 2 * _SHORT_GAP] if way > 0 else time[p - 2 * _SHORT_GAP : p]
                gap += 1 + np.isfinite(rest).sum()
        is_short = gap <= _SHORT_GAP + 1 and nearer < np.inf
        is_lost = not is_short and sides == 2
        if gap and not is_lost:
            # The ping shows whether the water that would count has the seabed in it.
            start, stop, level = 5.0, far[row], _UNMISTAKABLE
            if is_short:
                start, stop, level = nearer / 2, min(nearer, stop), _STRONG
            elif sides:
                start, level = nearer / 2, _FAINT
            water = sv[row, np.searchsorted(ranges, start) : np.searchsorted(ranges, stop)]
            is_lost = bool(np.any(water > level))
        out[row, 0] = min(far[row], nearer) if is_short or is_lost else far[row]
        out[row, 1] = is_lost
    return out


def _blank(sv: np.ndarray, lost: np.ndarray) -> np.ndarray:
    return np.where(lost[:, None], np.float32(np.nan), sv) if lost.any() else sv


def _line(survey: xr.Dataset, line: Any, name: str) -> xr.DataArray:
    if isinstance(line, xr.Dataset):
        raise InputError(f"{name} is a Dataset. Give one variable, such as seabed.seabed_range.")
    line = on_pings(survey, line)
    if extra := set(line.dims) - {"channel", "ping_time"}:
        raise InputError(f"{name} may vary by ping_time and channel, but not by {extra}.")
    return line


def limit(survey: xr.Dataset, *, near: Any = None, far: Any = None) -> xr.Dataset:
    """Narrow the water that counts, to leave out the ring-down, the seabed or the surface.

    Limits only ever narrow, and the samples outside them are kept but count for nothing.
    A gap of up to 10 pings in `far` takes the nearer of the two adjoining ranges. In a longer
    gap the seabed is either out of range, and the ping counts in full, or merely lost, and
    the ping becomes no data. It is lost if the line is well in range on both sides, within
    500 pings and 20 minutes. Failing that, the channel nearest 38 kHz decides: it is lost if
    the water has an echo over -15 dB; or, beyond half the adjoining range, over -50 dB with
    the line on one side, or over -30 dB in a short gap, as at a pinnacle.

    Parameters
    ----------
    survey : xarray.Dataset
        An echogram.
    near, far : float or xarray.DataArray, optional
        Metres of range from the transducer; a line may vary by `ping_time` and `channel`.
        `sl.model.range_at` converts depths.

    Returns
    -------
    xarray.Dataset
        The survey with a new `near_range` and `far_range`. Lazy if `survey` or a line is.

    Examples
    --------
    >>> survey = sl.simulate.survey(pings=100)
    >>> seabed = sl.echogram.find_seabed(survey)
    >>> water = limit(survey, near=5.0, far=seabed.seabed_range - 0.5)
    >>> float(water.near_range[0]), bool((water.far_range < survey.far_range).all())
    (5.0, True)
    """
    survey, new = check(survey), {}
    if near is not None:
        if "ping_time" in (line := _line(survey, near, "near")).dims:
            inputs = [Pings(line).with_halo(_SHORT_GAP), *pings_of(survey, "near_range")]
            new["near_range"] = map_pings(_near, survey, *inputs, name="near", dtype=float)
        else:
            new["near_range"] = at_every_ping(
                survey, np.fmax(compact(survey["near_range"]), line.variable)
            )
    if far is not None:
        if "ping_time" in (line := _line(survey, far, "far")).dims:
            inputs = [Pings(each).with_halo(_REACH) for each in (line, survey["ping_time"])]
            inputs += pings_of(survey, "far_range")
            inputs += pings_of(survey, "Sv", channel=channel_index(survey))
            function = partial(_far, ranges=survey["range"].values.astype(float))
            both = map_pings(
                function, survey, *inputs, name="far", trailing={"field": 2}, dtype=float
            )
            new["far_range"], lost = (
                xr.DataArray(a, dims=both.dims[:-1]) for a in fields(both.data)
            )
            inputs = [*pings_of(survey, "Sv"), Pings(lost, dtype=bool)]
            shape = {"range": survey.sizes["range"]}
            new["Sv"] = map_pings(_blank, survey, *inputs, name="limit", trailing=shape)
        else:
            new["far_range"] = at_every_ping(
                survey, np.fmin(compact(survey["far_range"]), line.variable)
            )
    given = {"near": near, "far": far}
    settings = {
        name: "line" if np.ndim(v) else float(v) for name, v in given.items() if v is not None
    }
    return with_step(survey, "limit", settings, **new)
