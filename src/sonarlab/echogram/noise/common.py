"""What the noise filters share."""

from functools import partial

import numpy as np
import xarray as xr

from ...io.environment import TYPICAL_SEA
from ...model.chunks import Pings, loaded, map_pings
from ...model.decibels import (
    cell_means,
    kernel,
)
from ...model.echogram import DIMS, pings_of
from ...model.errors import InputError

_MOST_PINGS = 5000


def _require_pings(pings: int) -> None:
    if not (isinstance(pings, int | np.integer) and 1 <= pings <= _MOST_PINGS):
        raise InputError(f"pings must be a whole number from 1 to {_MOST_PINGS}, but is {pings}.")


def _cells(survey: xr.Dataset, size: int) -> Pings:
    """Give each ping's linear means over cells of `size` samples."""
    shape = {"cell": -(-survey.sizes["range"] // size)}
    function = partial(cell_means, size=size)
    means = map_pings(function, survey, *pings_of(survey, "Sv"), name="cells", trailing=shape)
    return Pings(means, dtype=np.float32)


def _filtered(function: partial[np.ndarray], survey: xr.Dataset, *inputs: Pings) -> xr.DataArray:
    name, shape = function.func.__name__.strip("_"), {"range": survey.sizes["range"]}
    return map_pings(function, survey, *pings_of(survey, "Sv"), *inputs, name=name, trailing=shape)


def _absorption(survey: xr.Dataset, given: float | None = None) -> Pings:
    """Give the dB/m that Sv was compensated for: as stated, or else that of typical sea water."""
    stated = survey["absorption"].variable if "absorption" in survey else xr.Variable((), np.nan)
    stated = stated.copy(data=loaded(stated.data)) if given is None else xr.Variable((), given)
    if stated.isnull().any():
        frequencies = np.nan_to_num(survey["frequency"].values, nan=38e3)
        typical = [TYPICAL_SEA.at(frequency)["sound_absorption"] for frequency in frequencies]
        stated = stated.fillna(xr.Variable(DIMS[0], typical))
    return pings_of(survey.assign(absorption=stated), "absorption")[0]


@kernel
def _gain(ranges: np.ndarray, absorption: float) -> np.ndarray:
    """Give the time-varied gain in dB, with no spreading under 1 m."""
    return 20 * np.log10(np.maximum(ranges, 1.0)) + 2 * absorption * ranges


@kernel
def _copy(sv: np.ndarray) -> np.ndarray:
    out = np.empty(sv.shape, np.float32)
    source, target = sv.reshape(-1), out.reshape(-1)
    for i in range(source.size):  # Several times faster than numba's own copy.
        target[i] = source[i]
    return out
