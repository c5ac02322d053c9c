"""Removing the noise that grows with range."""

from functools import partial

import numpy as np
import xarray as xr

from ...model.chunks import Pings, map_pings
from ...model.decibels import (
    decibel,
    kernel,
    linear,
    linear_ping,
    mean_cells,
    to_linear,
)
from ...model.echogram import check, pings_of, samples_in, with_step
from ...model.errors import require_positive
from .common import _absorption, _filtered, _gain, _require_pings


@kernel
def _power_cells(
    sv: np.ndarray, absorption: np.ndarray, ranges: np.ndarray, size: int
) -> np.ndarray:
    """Give linear means, over cells, of Sv without its time-varied gain."""
    # A sliver at the end would be the noisiest estimate, and so often the lowest.
    means = np.empty((len(sv), max(1, round(ranges.size / size))), np.float32)
    known, gain = np.nan, np.empty(ranges.size, np.float32)
    power, values = np.empty_like(gain), np.empty_like(gain)
    for p in range(len(sv)):
        if absorption[p] != known:
            known = absorption[p]
            gain[:] = _gain(ranges, known)
        ping = sv[p]
        for i in range(gain.size):
            power[i] = ping[i] - gain[i]
        linear_ping(power, values)
        mean_cells(values, size, means[p])
    return means


_LEVEL = 10 ** (1.5 / 10)


@kernel
def _noise_floors(cells: np.ndarray, count: int, pings: int, cap: float) -> np.ndarray:
    """Give, for each window of pings, the lowest mean of any cell with echoes; 0 if none has."""
    width = cells.shape[1]
    values, is_known = np.nan_to_num(cells), (cells == cells).astype(np.float32)
    total, known = np.empty(width, np.float32), np.empty(width, np.float32)
    floors = np.zeros(count)
    for p in range(count):
        total[:], known[:] = 0, 0
        for q in range(np.uint64(p), np.uint64(p + pings)):
            for c in range(width):
                total[c] += values[q, c]
                known[c] += is_known[q, c]
        lowest, enough = np.inf, known.max() / 4
        for c in range(width):
            if known[c] > enough and total[c] > 0:
                lowest = min(lowest, total[c] / known[c])
        level = 0
        for c in range(width if cap < lowest < np.inf else 0):
            level += known[c] > enough and 0 < total[c] < _LEVEL * lowest * known[c]
        is_noise = level >= max(4, width / 3)  # Echoes fade with range; only noise is level.
        floors[p] = 0.0 if lowest == np.inf else lowest if is_noise else min(lowest, cap)
    return floors


@kernel
def _background(
    sv: np.ndarray,
    cells: np.ndarray,
    absorption: np.ndarray,
    ranges: np.ndarray,
    pings: int,
    ratio: float,
    cap: float,
) -> np.ndarray:
    out, floors = np.empty(sv.shape, np.float32), _noise_floors(cells, len(sv), pings, cap)
    known, gain, least = np.nan, np.empty(ranges.size, np.float32), np.float32(ratio)
    for p in range(len(sv)):
        if absorption[p] != known:
            known = absorption[p]
            gain[:] = 10 ** (np.minimum(_gain(ranges, known), 300) / 10)
        floor = np.float32(floors[p])
        ping, clean = sv[p], out[p]
        for i in range(gain.size):
            noise = floor * gain[i]
            signal = linear(ping[i]) - noise
            clean[i] = decibel(np.float32(0) if signal < least * noise else signal)
    return out


def remove_background_noise(
    survey: xr.Dataset,
    *,
    pings: int = 40,
    height: float = 10.0,
    snr: float = 10.0,
    max_noise: float = -125.0,
    absorption: float | None = None,
) -> xr.Dataset:
    """Subtract the noise that grows with range, and empty what is left too close to it.

    This is De Robertis and Higginbottom (2007), with a window that slides with each ping.
    It needs some part of the pings to hold only noise, so use it before any threshold and
    before cropping the range. The limits do not matter: water under the seabed serves.

    Parameters
    ----------
    survey : xarray.Dataset
        An echogram.
    pings : int, default 40
        The width of the cells whose quietest gives the noise.
    height : float, default 10.0
        Their height in metres.
    snr : float, default 10.0
        The least signal-to-noise ratio, in dB, of a sample that stays.
    max_noise : float, default -125.0
        A cap on the noise, in dB at 1 m, for pings that have signal everywhere. It does not
        bind where a third of the cells are within 1.5 dB of the quietest, which shows noise.
    absorption : float, optional
        The dB/m that Sv was compensated for. By default as the recording states, or else
        that of sea water at 8 degrees Celsius.

    Returns
    -------
    xarray.Dataset
        The survey with -inf, empty water, where only noise was. Lazy if `survey` is.

    Examples
    --------
    >>> clean = remove_background_noise(sl.simulate.survey(pings=50, seabed=None))
    >>> float(clean.Sv[2, :, -50:].median())
    -inf
    """
    survey = check(survey)
    require_positive(height=height)
    _require_pings(pings)
    ranges, size = survey["range"].values.astype(float), samples_in(survey, height)
    stated, shape = _absorption(survey, absorption), {"cell": max(1, round(ranges.size / size))}
    power = partial(_power_cells, ranges=ranges, size=size)
    cells = map_pings(power, survey, *pings_of(survey, "Sv"), stated, name="power", trailing=shape)
    limits = {"ratio": to_linear(snr), "cap": to_linear(max_noise)}
    function = partial(_background, ranges=ranges, pings=pings, **limits)
    sv = _filtered(function, survey, Pings(cells, dtype=np.float32).with_halo(pings // 2), stated)
    settings = {"pings": pings, "height": height, "snr": snr, "max_noise": max_noise}
    return with_step(
        survey, "remove_background_noise", settings | {"absorption": absorption}, Sv=sv
    )
