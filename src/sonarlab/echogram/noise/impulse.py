"""Removing spikes of interference."""

from functools import partial

import numpy as np
import xarray as xr

from ...model.decibels import (
    kernel,
    linear,
    to_linear,
)
from ...model.echogram import check, range_axis, samples_in, with_step
from ...model.errors import require_positive
from .common import _cells, _copy, _filtered, _require_pings


@kernel
def _is_solid(sv: np.ndarray, beside: np.ndarray, size: int, tall: int) -> bool:
    """Tell a spike from fish that lie one above another, which have quiet samples between."""
    loud = 0
    for i in range(sv.size):
        loud += not linear(sv[i]) <= 2 * beside[i // size]
    return loud >= 0.8 * min(tall * size, sv.size)


@kernel
def _impulse(
    sv: np.ndarray, cells: np.ndarray, size: int, tall: int, step: int, ratio: float
) -> np.ndarray:
    out = _copy(sv)
    halo, count = (len(cells) - len(sv)) // 2, cells.shape[1]
    sides = np.empty((2, count), np.float32)
    larger, excess = np.empty(count, np.float32), np.empty(count, np.float32)
    for p in range(len(sv)):
        for side in range(2):
            direction, nearest = 2 * side - 1, sides[side]
            nearest[:] = np.nan
            for away in range(halo, step - 1, -1):  # The nearest ping with data has the last word.
                other = cells[halo + p + direction * away]
                for c in range(count):
                    nearest[c] = other[c] if other[c] == other[c] else nearest[c]
        own, before, after, strong = cells[halo + p], sides[0], sides[1], 0
        for c in range(count):
            larger[c] = before[c] if before[c] > after[c] or after[c] != after[c] else after[c]
            excess[c] = own[c] / larger[c]
            strong += excess[c] > ratio
        c = 0
        while strong >= tall and c < count:
            if (
                excess[c] > ratio
                and np.sum(excess[c : c + tall + 1] > ratio) >= tall
                and _is_solid(sv[p, c * size : (c + tall + 1) * size], larger[c:], size, tall)
            ):
                top, bottom = c, min(c + tall, count)
                while top > 0 and excess[top - 1] > np.sqrt(ratio):
                    top -= 1
                while bottom < count and np.any(excess[bottom : bottom + 2] > np.sqrt(ratio)):
                    bottom += 1
                out[p, top * size : bottom * size] = np.nan
                c = bottom
            c += 1
    return out


def remove_impulse_noise(
    survey: xr.Dataset, *, threshold: float = 10.0, height: float = 3.0, pings: int = 1
) -> xr.Dataset:
    """Turn spikes of interference into no data.

    After Ryan et al. (2015), a spike exceeds the pings on both sides of it. It must also do
    so all the way down a stretch of water, which spares fish that are seen in one ping only.

    Parameters
    ----------
    survey : xarray.Dataset
        An echogram.
    threshold : float, default 10.0
        The dB by which a spike exceeds both its neighbours.
    height : float, default 3.0
        The least height of a spike, in metres.
    pings : int, default 1
        How far away the neighbours are; 2 also finds spikes that are two pings wide. A
        neighbour with no data gives way to one of the next two.

    Returns
    -------
    xarray.Dataset
        The survey with NaN in the spikes. Lazy if `survey` is.

    Examples
    --------
    >>> survey = sl.simulate.survey(pings=50)
    >>> survey.Sv[0, 25, 100:200] = -20.0
    >>> bool(remove_impulse_noise(survey).Sv[0, 25, 100:200].isnull().all())
    True
    """
    survey = check(survey)
    require_positive(threshold=threshold, height=height)
    _require_pings(pings)
    size = samples_in(survey, height / 4)
    tall = max(1, round(height / (size * range_axis(survey)[1])))
    function = partial(_impulse, size=size, tall=tall, step=pings, ratio=to_linear(threshold))
    sv = _filtered(function, survey, _cells(survey, size).with_halo(pings + 2))
    settings = {"threshold": threshold, "height": height, "pings": pings}
    return with_step(survey, "remove_impulse_noise", settings, Sv=sv)
