"""Removing bursts of noise that last a few pings."""

from functools import partial

import numpy as np
import xarray as xr

from ...model.decibels import (
    kernel,
    to_linear,
)
from ...model.echogram import check, pings_of, range_axis, samples_in, with_step
from ...model.errors import require_positive
from .common import _cells, _copy, _filtered, _require_pings


@kernel
def _rises(cells: np.ndarray, ranges: np.ndarray, top: int, stop: int) -> bool:
    """Say whether cells grow with range nearly as fast as noise does, which is as its square."""
    half = max((stop - top - 1) // 2, 1)
    near, far = slice(top + 1, top + 1 + half), slice(stop - half, stop)
    further = ranges[far].mean() / ranges[near].mean()
    return bool(cells[far].mean() / cells[near].mean() > further**1.7)


@kernel
def _transient(
    sv: np.ndarray,
    cells: np.ndarray,
    transducer_depth: np.ndarray,
    depth_per_range: np.ndarray,
    centres: np.ndarray,
    size: int,
    tall: int,
    ratio: float,
    depth: float,
) -> np.ndarray:
    out = _copy(sv)
    halo, count = (len(cells) - len(sv)) // 2, cells.shape[1]
    votes, limit = np.empty(count, np.int32), np.empty(count, np.float32)
    for p in range(len(sv)):
        own = cells[halo + p]
        votes[:] = 0
        for c in range(count):
            limit[c] = own[c] / ratio
        # Above the median by the threshold is the same as above most neighbours by it.
        for q in range(p, p + 2 * halo + 1):
            other = cells[q]
            for c in range(count):
                votes[c] += np.int32(other[c] < limit[c]) - np.int32(other[c] >= limit[c])
        end = count
        while end and own[end - 1] != own[end - 1]:
            end -= 1
        top = deep = brief = 0
        for c in range(end + 1):
            if c < end and votes[c] > 0:
                is_deep = transducer_depth[p] + depth_per_range[p] * centres[c] > depth
                deep, brief = deep + is_deep, brief + (is_deep and votes[c] > halo)
                continue
            lasts = c == end and c - top >= tall and (deep >= tall or _rises(own, centres, top, c))
            if lasts or brief >= tall or deep >= 2 * tall:
                out[p, max(top - 1, 0) * size : (c + 1) * size] = np.nan
            top, deep, brief = c + 1, 0, 0
    return out


def remove_transient_noise(
    survey: xr.Dataset,
    *,
    threshold: float = 12.0,
    height: float = 50.0,
    pings: int = 25,
    depth: float = 250.0,
) -> xr.Dataset:
    """Turn bursts of noise that last a few pings, as when waves hit the hull, into no data.

    After Ryan et al. (2015), a burst exceeds the median of the pings round it. Schools do
    too, so a burst must also be tall, and either grow with range to the end of the ping,
    as noise does, or lie deep. A deep one that ends must be brief, or twice as tall.

    Parameters
    ----------
    survey : xarray.Dataset
        An echogram.
    threshold : float, default 12.0
        The dB by which a burst exceeds the median at the same range.
    height : float, default 50.0
        The least height of a burst, in metres. Sv is averaged over a fifth of this.
    pings : int, default 25
        Pings on each side that the median is taken over.
    depth : float, default 250.0
        Metres. What is deep lies below this.

    Returns
    -------
    xarray.Dataset
        The survey with NaN in the bursts. Lazy if `survey` is.

    Examples
    --------
    >>> survey = sl.simulate.survey(pings=80)
    >>> survey.Sv[0, 40:44, 300:] = -65 + 20 * np.log10(survey.range[300:])
    >>> bool(remove_transient_noise(survey).Sv[0, 40:44, 400:].isnull().all())
    True
    """
    survey = check(survey)
    require_positive(threshold=threshold, height=height)
    _require_pings(pings)
    size, (start, spacing) = samples_in(survey, height / 5), range_axis(survey)
    centres = start + spacing * (np.arange(0, survey.sizes["range"], size) + (size - 1) / 2)
    tall = max(1, round(height / (size * spacing)))
    function = partial(
        _transient,
        size=size,
        tall=tall,
        centres=centres,
        ratio=to_linear(threshold),
        depth=float(depth),
    )
    geometry = pings_of(survey, "transducer_depth", "depth_per_range")
    sv = _filtered(function, survey, _cells(survey, size).with_halo(pings), *geometry)
    settings = {"threshold": threshold, "height": height, "pings": pings, "depth": depth}
    return with_step(survey, "remove_transient_noise", settings, Sv=sv)
