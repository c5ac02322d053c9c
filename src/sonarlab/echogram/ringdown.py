"""Where the transmitted pulse and the ringing of the transducer have died away."""

from functools import partial

import numpy as np
import xarray as xr

from ..model.chunks import Pings, map_pings
from ..model.decibels import cell_means, kernel, to_decibels
from ..model.echogram import check, labelled, pings_of, range_axis, samples_in

_NEAREST, _FURTHEST = 1.0, 15.0  # m
_FALL, _QUIET = 6.0, -75.0  # dB
_STEEP, _GENTLE = 1.5, 8.0  # m in which any echo, or a steady one, must fall to be ringing.
_STEADY = 2.5  # dB of deviation between pings; speckle has over twice as much.
_PINGS = 15


def _near_profile(sv: np.ndarray, samples: int, size: int) -> np.ndarray:
    means = cell_means(np.ascontiguousarray(sv[:, :samples]), size)
    return np.maximum(to_decibels(means), _QUIET - 25)


@kernel
def _add(profile: np.ndarray, sign: int, sums: np.ndarray) -> None:
    """Add a ping to the running count, sum and sum of squares, or take it away."""
    for c in range(profile.size):
        if profile[c] == profile[c]:
            level = np.rint(profile[c] * 64) / 64  # So that the sums are exact in any order.
            sums[0, c] += sign
            sums[1, c] += sign * level
            sums[2, c] += sign * level * level


@kernel
def _envelope(sums: np.ndarray, metre: int) -> tuple[np.ndarray, np.ndarray]:
    """Give the loudest mean dB of the next metre, and the variance between pings there."""
    count, mean = sums.shape[1], sums[1] / sums[0]
    envelope, variance = np.empty(count), np.empty(count)
    for c in range(count):
        loudest, at = -np.inf, c
        for i in range(c, min(c + metre, count)):
            at = i if mean[i] > loudest else at
            loudest = mean[i] if mean[i] > loudest else loudest
        envelope[c], variance[c] = loudest, sums[2, at] / sums[0, at] - loudest**2
    return envelope, variance


@kernel
def _fall(envelope: np.ndarray, metre: int) -> float:
    """Give the dB by which a stretch falls, before anything that is much louder."""
    highest = lowest = envelope[0]
    fall = 0.0
    for i, level in enumerate(envelope):
        if level > lowest + 2 * _FALL or level == -np.inf:  # The seabed, or a school.
            break
        highest = max(highest, level) if i <= metre else highest  # Ringing has nulls.
        lowest, fall = min(lowest, level), max(fall, highest - level)
    return fall


@kernel
def _end(profiles: np.ndarray, start: float, step: float) -> np.ndarray:
    metre, ends = max(1, round(1 / step)), np.empty(len(profiles) - 2 * _PINGS)
    sums = np.zeros((3, profiles.shape[1]))
    for p in range(2 * _PINGS):
        _add(profiles[p], 1, sums)
    for p in range(ends.size):
        _add(profiles[p + 2 * _PINGS], 1, sums)
        envelope, variance = _envelope(sums, metre)
        _add(profiles[p], -1, sums)
        c = max(0, int((_NEAREST - start) / step))
        while c < envelope.size and start + c * step < _FURTHEST and envelope[c] > _QUIET:
            reach = _GENTLE if variance[c] < _STEADY**2 else _STEEP
            if _fall(envelope[c : c + max(1, round(reach / step)) + 1], metre) < _FALL:
                break
            c += 1
        ends[p] = max(start + c * step, _NEAREST)
    return ends


def find_ringdown(survey: xr.Dataset) -> xr.DataArray:
    """Find the range at which each channel stops hearing its own transmission.

    Ringing is where Sv, averaged over 31 pings, is above -75 dB and falls by 6 dB in the next
    1.5 m; or in the next 8 m, if it is the same from ping to ping, as a layer of animals is
    not. It ends between 1 and 15 m. Use this before `remove_background_noise`.

    Parameters
    ----------
    survey : xarray.Dataset
        An echogram.

    Returns
    -------
    xarray.DataArray
        Metres on (channel, ping_time), for the `near` of `limit`. Lazy if `survey` is.

    Examples
    --------
    >>> ends = find_ringdown(sl.simulate.survey(pings=50))
    >>> bool(((ends > 1) & (ends < 4)).all())
    True
    """
    survey = check(survey)
    size, (start, spacing) = samples_in(survey, 0.25), range_axis(survey)
    samples = max(1, int(np.searchsorted(survey["range"].values, _FURTHEST + _GENTLE)))
    function = partial(_near_profile, samples=samples, size=size)
    shape = {"cell": -(-samples // size)}
    profiles = map_pings(function, survey, *pings_of(survey, "Sv"), name="near", trailing=shape)
    end = partial(_end, start=start - spacing / 2, step=size * spacing)
    steady = Pings(profiles, dtype=np.float32).with_halo(_PINGS)
    ends = map_pings(end, survey, steady, name="ringdown", dtype=np.float64)
    return labelled(ends, survey, "ringdown_range", units="m")
