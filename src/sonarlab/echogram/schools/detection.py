"""Schools by SHAPES, found in windows of pings that do not depend on the chunks.

The survey is cut into tiles. A school that crosses the seam between two tiles is found first,
in a window centred on that seam; each tile is then searched without those schools.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
import shapely
import xarray as xr
from dask.task_spec import DataNode, List

from ...model.chunks import Pings, is_lazy, map_pings
from ...model.decibels import kernel
from ...model.echogram import (
    EDGE_BIAS,
    GEOMETRY,
    channel_index,
    channel_labels,
    check,
    pings_of,
    range_axis,
)
from ...model.errors import InputError
from ...model.graph import Call, Index, block_of, from_blocks, in_memory
from ...model.outlines import Spans, as_outline, paint, sample_runs, spans
from ...model.tables import Table, boxed, concatenate, from_boxes
from ...model.time import from_milliseconds, frozen, milliseconds, pauses, ping_edges
from ...model.track import distance, is_moving
from .descriptors import ENERGY, Track, beam_corrected, energy, morphology
from .linking import ECHO, EMPTY, NO_DATA, Sizes, find_shapes

_GEOMETRY = ("transducer_depth", "depth_per_range")
_PER_PING = (*_GEOMETRY, "latitude", "longitude", "beam_width", "sound_speed", "pulse_duration")
_LARGEST_HEAVE = 20_000  # rows


@dataclass(frozen=True)
class _Found:
    """The schools of one window."""

    outlines: np.ndarray
    cut: Spans
    shapes: pd.DataFrame


@kernel
def _states(
    sv: np.ndarray, near: np.ndarray, far: np.ndarray, ranges: np.ndarray, threshold: float
) -> np.ndarray:
    image, level = np.zeros(sv.shape, np.uint8), np.float32(threshold)
    for p in range(len(sv)):
        water = slice(np.searchsorted(ranges, near[p]), np.searchsorted(ranges, far[p]))
        ping, states = sv[p][water], image[p][water]
        for i in range(ping.size):
            states[i] = ECHO * np.uint8(ping[i] >= level) + NO_DATA * np.uint8(ping[i] != ping[i])
    return image


@kernel
def _place(states: np.ndarray, shift: np.ndarray, image: np.ndarray) -> None:
    for p in range(len(states)):
        source, target = states[p], image[p, shift[p] :]
        for i in range(source.size):
            target[i] = source[i]


def _track(time: np.ndarray, along: np.ndarray, breaks: np.ndarray, own: slice) -> Track:
    """Describe the `own` pings of a stretch that has a neighbour more at each end."""
    leg = np.searchsorted(breaks, np.arange(time.size), "right")
    edges = ping_edges(milliseconds(time), breaks, 1000.0), ping_edges(along, breaks, 0.0)
    return Track(time[own], edges[0][own], along[own].copy(), edges[1][own], leg[own])


def _detect(
    states: list[np.ndarray],
    per_ping: list[np.ndarray],
    stretch: tuple[np.ndarray, np.ndarray, np.ndarray, slice],
    taken: list[np.ndarray],
    seam: int | None,
    sizes: Sizes,
    axis: tuple[float, float],
) -> np.ndarray:
    pings = dict(zip(_PER_PING, per_ping, strict=True))
    track, (start, spacing), slope = _track(*stretch), axis, pings["depth_per_range"]
    # Rows are of depth, so that heave does not break a school up. Without it they are the samples.
    depth = np.nan_to_num(pings["transducer_depth"])
    datum = 0.0 if np.ptp(depth) else depth[0]
    shift = np.floor((depth - datum) / slope / spacing + 0.5 + EDGE_BIAS).astype(np.int64)
    shift = shift.clip(max=shift.min() + _LARGEST_HEAVE)
    origin = datum + slope * spacing * shift.min()
    shift -= shift.min()
    image = np.zeros((shift.size, states[0].shape[1] + shift.max()), np.uint8)
    for block, at in zip(states, np.cumsum([0, *map(len, states[:-1])]), strict=True):
        _place(block, shift[at:], image[at:])
    time = milliseconds(track.time)
    for other in taken:
        runs = sample_runs(
            spans(other[0].outlines, time),
            pings["transducer_depth"],
            slope,
            axis,
            states[0].shape[1],
        )
        runs[:, 2:] += shift[runs[:, 1], None]
        paint(runs, image, EMPTY)
    tilts, step = bool(np.ptp(slope)), spacing * float(np.abs(slope).mean())
    corners, school = find_shapes(
        image, track.distance, track.distance_edges, track.leg, step, sizes, seam, tilts
    )
    patch, ping, side, row = corners.T
    depth = origin[ping] + slope[ping] * (start + (row - 0.5) * spacing)
    outlines = np.empty(0, object)
    if school.size:
        rings = shapely.linearrings(track.time_edges[ping, side], depth, indices=patch)
        outlines = shapely.multipolygons(shapely.polygons(rings), indices=school)
    if tilts:
        outlines[:] = [as_outline(outline) for outline in outlines]
    cut = spans(outlines, time)
    return boxed(_Found(outlines, cut, morphology(outlines, cut, track, pings)))


def _energy(found: np.ndarray, *arguments: Any) -> np.ndarray:
    return boxed(energy(found[0].cut, found[0].outlines.size, *arguments))[np.newaxis]


def _joined(
    shapes: pd.DataFrame, energies: list[pd.DataFrame], labels: list[str], main: int, level: float
) -> pd.DataFrame:
    shapes = beam_corrected(shapes, energies[main]["Sv"].to_numpy() - level)
    named = [e[list(ENERGY)].add_suffix(f"_{n}") for e, n in zip(energies, labels, strict=True)]
    counts, outline = energies[main].drop(columns=list(ENERGY)), shapes.pop("outline")
    return pd.concat([shapes, counts, *named, outline], axis=1)


def _table(windows: list[tuple[np.ndarray, list[np.ndarray]]], *about: Any) -> np.ndarray:
    tables = [
        _joined(found[0].shapes, [box[0, 0] for box in each], *about) for found, each in windows
    ]
    table = concatenate(tables).sort_values(["start_time", "top_depth", "end_time"])
    starts = table["start_time"].to_numpy()
    ties = np.arange(starts.size) - np.searchsorted(starts, starts)
    return boxed(table.set_index(pd.DatetimeIndex(starts + ties.astype("m8[ns]"), name="school")))


def _sizes(**pairs: Any) -> Sizes:
    for name, pair in pairs.items():
        if np.shape(pair) != (2,) or not all(0 <= size < np.inf for size in pair):
            raise InputError(f"{name} must be (length, height) in metres, but is {pair!r}.")
    return Sizes(**{name: (float(pair[0]), float(pair[1])) for name, pair in pairs.items()})


def _along_track(survey: xr.Dataset, speed: float | None) -> np.ndarray:
    along = distance(survey, speed=speed)
    if speed is None and along.size > 1 and not is_moving(survey):
        raise InputError(
            "The GPS shows no movement, so schools have no length. "
            "Give a nominal speed in m/s; speed=0.51 is one knot."
        )
    return along


def _nothing(channels: int) -> tuple[np.ndarray, list[np.ndarray]]:
    """Give a window with no schools, from which the table's columns and types follow."""
    none, index = np.empty(0), np.empty(0, np.int64)
    track = Track(none.astype("M8[ns]"), none.reshape(0, 2), none, none.reshape(0, 2), index)
    cut, outlines = Spans(index, index, none, none), np.empty(0, object)
    found = _Found(outlines, cut, morphology(outlines, cut, track, dict.fromkeys(_PER_PING, none)))
    columns = dict.fromkeys(ENERGY, none) | {"samples": index, "good_samples": index}
    return boxed(found), [boxed(pd.DataFrame(columns))[np.newaxis]] * channels


def find_schools(
    survey: xr.Dataset,
    *,
    frequency: float | str | None = None,
    threshold: float = -70.0,
    candidate: tuple[float, float] = (10.0, 3.0),
    link: tuple[float, float] = (15.0, 3.0),
    school: tuple[float, float] = (15.0, 3.0),
    speed: float | None = None,
    max_pings: int = 2000,
) -> Table:
    """Find schools between the limits by SHAPES (Barange 1994; Coetzee 2000), and describe them.

    Touching samples above the threshold form candidates. Those that are large enough are
    linked where two of their samples fit in an ellipse, and large enough groups are schools.
    A school has no holes, bridges samples with no data, and never spans a pause.

    Parameters
    ----------
    survey : xarray.Dataset
        An echogram, cleaned and limited: otherwise the seabed is a school.
    frequency : float or str, optional
        The channel to search, in Hz or by name. By default the nearest to 38 kHz.
    threshold : float, default -70.0
        The least Sv of a candidate's samples, in dB re 1 m-1.
    candidate, link, school : (float, float)
        (length, height) in metres of the least candidate, of the linking ellipse's half-axes,
        and of the least school.
    speed : float, optional
        A nominal speed in m/s, to measure distance by instead of GPS.
    max_pings : int, default 2000
        A school of up to this many pings is always whole. A longer one, a layer, may be cut
        at multiples of it. Memory grows with it.

    Returns
    -------
    pandas.DataFrame or dask.dataframe.DataFrame
        A row for each school: its `outline`, place and shape, beam-corrected sizes, and
        statistics of all its samples at each frequency, such as `Sv_38`; docs/methods.md
        lists them. The index is the time of the first ping, plus a nanosecond for each
        shallower school that starts there too. Lazy if `survey` is.

    Examples
    --------
    >>> schools = find_schools(sl.simulate.scene(pings=300).water, frequency=38e3)
    >>> bool((schools["length"] >= 15).all()), len(schools) > 0
    (True, True)
    """
    survey = check(survey)
    main = channel_index(survey, frequency)
    sizes = _sizes(candidate=candidate, link=link, school=school)
    if not (max_pings >= 1 and np.isfinite(threshold)):
        raise InputError("max_pings must be at least 1, and threshold a number of dB.")
    time, axis, labels = survey["ping_time"].values, range_axis(survey), channel_labels(survey)
    along, breaks = _along_track(survey, speed), pauses(time)

    classify = partial(
        _states, ranges=survey["range"].values.astype(float), threshold=float(threshold)
    )
    inputs = pings_of(survey, "Sv", "near_range", "far_range", channel=main)
    shape = {"range": survey.sizes["range"]}
    image = map_pings(classify, survey, *inputs, name="threshold", trailing=shape, dtype=np.uint8)
    states = Pings(image, dtype=np.uint8)
    per_ping = pings_of(survey, *_PER_PING, channel=main)
    channels = pings_of(survey, "Sv", *GEOMETRY)
    tiles = -(-time.size // (2 * max_pings))

    def extent(window: int) -> tuple[int, int]:
        """Give the pings of a window; even ones are tiles, and odd ones lie across seams."""
        return window * max_pings, min((window + 2) * max_pings, time.size)

    def search(window: int, taken: list[Any]) -> Call:
        start, stop = extent(window)
        low, high = max(start - 1, 0), stop + 1
        near = breaks[(breaks > low) & (breaks < high)] - low
        stretch = (time[low:high], along[low:high], near, slice(start - low, stop - low))
        pings = List(*(each.cut(0, start, stop) for each in per_ping))
        arguments = (DataNode(None, stretch), List(*taken), max_pings if window % 2 else None)
        return (_detect, states.pieces(0, start, stop), pings, *arguments, sizes, axis)

    def describe(label: str, count: int, parity: int, taken: da.Array | None) -> Any:
        def make_found(index: Index) -> Call:
            sides = range(max(index[0] - 1, 0), min(index[0] + 1, tiles - 1))
            others = [] if taken is None else [block_of(taken, (side,)) for side in sides]
            return search(2 * index[0] + parity, others)

        sources = [states.data, *(each.data for each in per_ping), taken]
        found = from_blocks(label, make_found, [(1,) * count], object, sources)

        def make_energy(index: Index) -> Call:
            span = (index[0], *extent(2 * index[1] + parity))
            geometry = [each.cut(*span) for each in channels[1:]]
            return (_energy, block_of(found, index[1:]), channels[0].pieces(*span), *geometry, axis)

        chunks, sources = [(1,) * len(labels), (1,) * count], [found, *(c.data for c in channels)]
        return found, from_blocks(f"{label}-energy", make_energy, chunks, object, sources)

    seams: Any = describe("seam", tiles - 1, 1, None) if tiles > 1 else (None, None)
    inner = describe("tile", tiles, 0, seams[0])

    def make_table(index: Index) -> Call:
        windows = [
            List(
                block_of(found, index),
                List(*(block_of(each, (c, *index)) for c in range(len(labels)))),
            )
            for found, each in ([inner, seams] if index[0] < tiles - 1 else [inner])
        ]
        return (_table, List(*windows), labels, main, threshold)

    boxes = from_blocks(
        "schools", make_table, [(1,) * tiles], object, [*inner, *seams], in_order=True
    )
    if not (is_lazy(survey) or states.lazy):
        return concatenate(in_memory(boxes))
    bounds = np.r_[time[:: 2 * max_pings], time[-1] + np.timedelta64(1, "ms")]
    return from_boxes(boxes, _table([_nothing(len(labels))], labels, main, threshold)[0], bounds)


def describe_region(
    survey: xr.Dataset,
    outline: shapely.Geometry,
    *,
    frequency: float | str | None = None,
    threshold: float = -70.0,
    speed: float | None = None,
) -> pd.Series:
    """Give a drawn region the descriptors of a school, reading only its pings.

    Parameters
    ----------
    survey : xarray.Dataset
        An echogram, cleaned and limited. Echoes outside the limits are left out.
    outline : shapely.Polygon or shapely.MultiPolygon
        In milliseconds since 1970 and metres of depth.
    frequency, threshold, speed
        As for `find_schools`; the threshold serves only the beam corrections.

    Returns
    -------
    pandas.Series
        As a row of `find_schools`, in memory.

    Examples
    --------
    >>> water = sl.simulate.scene(pings=200).water
    >>> school = find_schools(water).iloc[0]
    >>> bool(describe_region(water, school["outline"])["Sv_38"] == school["Sv_38"])
    True
    """
    survey, outlines = check(survey), np.array([as_outline(outline)], object)
    ends = from_milliseconds(np.nan_to_num(outlines[0].bounds)[::2])
    first, stop = np.searchsorted(survey["ping_time"].values, ends).tolist()
    part = survey.isel(ping_time=slice(max(first - 1, 0), stop + 1)).compute()
    time, main, axis = part["ping_time"].values, channel_index(part, frequency), range_axis(part)
    if not (cut := spans(outlines, milliseconds(time))).ping.size:
        raise InputError("That region holds no ping. Draw it wider.")

    def values(names: Any, channel: int) -> list[np.ndarray]:
        inputs = pings_of(part, *names)
        return [
            frozen((each.data[channel] if each.by_channel else each.data).astype(each.dtype))
            for each in inputs
        ]

    track = _track(time, distance(part, speed=speed), pauses(time), slice(None))
    shapes = morphology(
        outlines, cut, track, dict(zip(_PER_PING, values(_PER_PING, main), strict=True))
    )
    energies = [
        energy(cut, 1, values(["Sv"], c), *values(GEOMETRY, c), axis)  # type: ignore[call-arg, arg-type]
        for c in range(part.sizes["channel"])
    ]
    return _joined(shapes, energies, channel_labels(part), main, threshold).iloc[0]
