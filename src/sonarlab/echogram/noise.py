"""Removing interference, attenuated pings, transient noise and background noise."""

from functools import partial

import numpy as np
import xarray as xr

from ..io.environment import TYPICAL_SEA
from ..model.chunks import Pings, loaded, map_pings
from ..model.decibels import cell_means, decibel, kernel, linear, linear_ping, mean_cells, to_linear
from ..model.echogram import DIMS, check, pings_of, range_axis, samples_in, with_step
from ..model.errors import InputError, require_positive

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
