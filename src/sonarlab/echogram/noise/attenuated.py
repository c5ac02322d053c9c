"""Removing pings that bubbles have weakened."""

from functools import partial

import numpy as np
import xarray as xr

from ...model.chunks import Pings, map_pings
from ...model.decibels import (
    kernel,
)
from ...model.echogram import check, pings_of, with_step
from ...model.errors import require_positive
from .common import _absorption, _copy, _filtered, _gain, _require_pings

_MEDIAN_SAMPLES = 256
_MOST_GAIN = 55.0  # dB. Further out a ping is mostly noise, which bubbles do not weaken.


@kernel
def _water_samples(
    sv: np.ndarray, near: np.ndarray, far: np.ndarray, absorption: np.ndarray, ranges: np.ndarray
) -> np.ndarray:
    """Pick evenly spaced samples from the water that holds signal."""
    picked = np.full((len(sv), _MEDIAN_SAMPLES), np.nan, np.float32)
    known, reach = np.nan, 0
    for p in range(len(sv)):
        if absorption[p] != known:
            known = absorption[p]
            reach = int(np.searchsorted(_gain(ranges, known), _MOST_GAIN))
        first, stop = np.searchsorted(ranges, near[p]), np.searchsorted(ranges, far[p])
        stop = min(stop, max(reach, first + _MEDIAN_SAMPLES))
        water = sv[p, first : stop : max(1, -(-(stop - first) // _MEDIAN_SAMPLES))]
        for i in range(water.size):
            picked[p, i] = water[i]
    return picked


def _water_level(
    sv: np.ndarray, near: np.ndarray, far: np.ndarray, absorption: np.ndarray, ranges: np.ndarray
) -> np.ndarray:
    """Give the mean dB of the middle half of each ping's samples; NaN if it is empty water.

    The median alone jumps where half the water is full and half is empty.
    """
    picked = _water_samples(sv, near, far, absorption, ranges)
    picked.sort(axis=1)
    known, rank = np.count_nonzero(~np.isnan(picked), axis=1)[:, None], np.arange(_MEDIAN_SAMPLES)
    middle = (rank >= known // 4) & (rank < known - known // 4)
    with np.errstate(invalid="ignore"):
        level = np.where(middle, picked, 0).sum(axis=1) / middle.sum(axis=1, dtype=np.float32)
    return np.where(np.isinf(level), np.nan, level)


@kernel
def _attenuated(sv: np.ndarray, level: np.ndarray, threshold: float) -> np.ndarray:
    out = _copy(sv)
    halo = (len(level) - len(sv)) // 2
    for p in range(len(sv)):
        for_it = against = 0
        for side in (level[p : p + halo], level[p + halo + 1 : p + 2 * halo + 1]):
            known = louder = 0
            for other in side:
                known += other == other
                louder += other > level[p + halo] + threshold
            if known >= min(3, halo):
                for_it += 2 * louder > known
                against += 2 * louder <= known
        if for_it and not against:
            out[p] = np.nan
    return out


def remove_attenuated_pings(
    survey: xr.Dataset, *, threshold: float = 8.0, pings: int = 30
) -> xr.Dataset:
    """Turn pings that bubbles have weakened into no data.

    After Ryan et al. (2015), but the reference layer is all the water between the limits,
    as far out as the gain stays under 55 dB. A ping must be weaker than the pings on each
    side, so the edge of a large school is not taken for attenuation. Use this before
    `remove_background_noise`: a ping with much empty water is never judged.

    Parameters
    ----------
    survey : xarray.Dataset
        An echogram. Each channel is judged on its own.
    threshold : float, default 8.0
        The dB by which the ping's level, the mean of the middle half of its Sv, is lower than
        the median of its neighbours'.
    pings : int, default 30
        Neighbours on each side. Runs of up to half as many weak pings are found.

    Returns
    -------
    xarray.Dataset
        The survey with NaN in those pings. Lazy if `survey` is.

    Examples
    --------
    >>> survey = sl.simulate.survey(pings=50, faults=False)
    >>> survey.Sv[0, 25] -= 15.0
    >>> lost = remove_attenuated_pings(survey).Sv[0].isnull().all("range")
    >>> np.flatnonzero(lost)
    array([25])
    """
    survey = check(survey)
    require_positive(threshold=threshold)
    _require_pings(pings)
    inputs = [*pings_of(survey, "Sv", "near_range", "far_range"), _absorption(survey)]
    function = partial(_water_level, ranges=survey["range"].values.astype(float))
    level = Pings(map_pings(function, survey, *inputs, name="level"), dtype=np.float32)
    sv = _filtered(partial(_attenuated, threshold=float(threshold)), survey, level.with_halo(pings))
    settings = {"threshold": threshold, "pings": pings}
    return with_step(survey, "remove_attenuated_pings", settings, Sv=sv)
