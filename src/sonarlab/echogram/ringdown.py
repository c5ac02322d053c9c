"""Where the transmitted pulse and the ringing of the transducer have died away."""

from functools import partial

import numpy as np
import xarray as xr

from ..model.chunks import Pings, map_pings
from ..model.decibels import cell_means, kernel, to_decibels
from ..model.echogram import check, labelled, pings_of, range_axis, samples_in

_NEAREST, _FURTHEST = 1.0, 15.0  # m
_AHEAD = 8.0  # m within which ringing still falls by _FALL.
_FALL, _QUIET = 6.0, -75.0  # dB
_PINGS = 15


def _near_profile(sv: np.ndarray, samples: int, size: int) -> np.ndarray:
    means = cell_means(np.ascontiguousarray(sv[:, :samples]), size)
    return np.maximum(to_decibels(means), _QUIET - 25)


@kernel
def _end(profiles: np.ndarray, start: float, step: float) -> np.ndarray:
    count = profiles.shape[1]
    metre, ahead = max(1, round(1 / step)), max(1, round(_AHEAD / step))
    ends, envelope = np.empty(len(profiles) - 2 * _PINGS), np.empty(count)
    total, known = np.empty(count, np.float32), np.empty(count, np.float32)
    for p in range(ends.size):
        # Ringing is the same in every ping, and a mean of decibels plays down passing fish.
        total[:], known[:] = 0, 0
        for ping in profiles[p : p + 2 * _PINGS + 1]:
            for c in range(count):
                total[c] += ping[c] if ping[c] == ping[c] else np.float32(0)
                known[c] += np.float32(ping[c] == ping[c])
        for c in range(count):
            envelope[c] = -np.inf
            for i in range(c, min(c + metre, count)):
                envelope[c] = max(envelope[c], total[i] / known[i] if known[i] else -np.inf)
        c = max(0, int((_NEAREST - start) / step))
        while c < count and start + c * step < _FURTHEST and envelope[c] > _QUIET:
            highest = lowest = envelope[c]
            fall = 0.0
            for i, level in enumerate(envelope[c : c + ahead + 1]):
                if level > lowest + 2 * _FALL or level == -np.inf:  # The seabed, or a school.
                    break
                highest = max(highest, level) if i <= metre else highest  # Ringing has nulls.
                lowest, fall = min(lowest, level), max(fall, highest - level)
            if fall < _FALL:
                break
            c += 1
        ends[p] = max(start + c * step, _NEAREST)
    return ends


def find_ringdown(survey: xr.Dataset) -> xr.DataArray:
    """Find the range at which each channel stops hearing its own transmission.

    That is where Sv, averaged over 31 pings, is under -75 dB or no longer falls by 6 dB in
    the next 8 m. It is between 1 and 15 m. Use it before `remove_background_noise`.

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
    >>> bool(((ends > 1) & (ends < 6)).all())
    True
    """
    survey = check(survey)
    size, (start, spacing) = samples_in(survey, 0.25), range_axis(survey)
    samples = max(1, int(np.searchsorted(survey["range"].values, _FURTHEST + _AHEAD)))
    function, shape = (
        partial(_near_profile, samples=samples, size=size),
        {"cell": -(-samples // size)},
    )
    profiles = map_pings(function, survey, *pings_of(survey, "Sv"), name="near", trailing=shape)
    end = partial(_end, start=start - spacing / 2, step=size * spacing)
    steady = Pings(profiles, dtype=np.float32).with_halo(_PINGS)
    ends = map_pings(end, survey, steady, name="ringdown", dtype=np.float64)
    return labelled(ends, survey, "ringdown_range", units="m")
