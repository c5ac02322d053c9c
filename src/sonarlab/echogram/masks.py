"""From outlines to samples, and keeping only some samples."""

from functools import partial
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
import shapely
import xarray as xr
from dask.task_spec import DataNode, List, Task

from ..model.chunks import Pings, map_pings
from ..model.decibels import kernel
from ..model.echogram import DIMS, check, labelled, pings_of, range_axis, with_step
from ..model.errors import InputError
from ..model.graph import block_of
from ..model.outlines import paint, sample_runs, spans
from ..model.tables import Table, partition_spans, to_boxes
from ..model.time import milliseconds, nanoseconds


def _masking(table: pd.DataFrame) -> np.ndarray:
    """Give a table's outlines, but for markers, which only carry a note."""
    table = table[table["region_type"] != "marker"] if "region_type" in table else table
    return np.asarray(table["outline"], object)


def _from_boxes(boxes: list[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.empty(0, object), *(_masking(box[0]) for box in boxes)])


class _Outlines:
    """An input of a kernel: the outlines that may touch some pings."""

    halo = 0
    channels: int | None = None
    data: Any

    def __init__(self, table: Table, time: np.ndarray) -> None:
        self.time, self.lazy = time, isinstance(table, dd.DataFrame)
        if isinstance(table, dd.DataFrame):
            self.data, self.spans = to_boxes(table), partition_spans(table)
        else:
            self.data = _masking(table)
            self.spans = shapely.bounds(self.data)[:, [0, 2]] * 1e6 + [-1e3, 1e3]

    def cut(self, channel: int, start: int, stop: int) -> Any:
        first, last = nanoseconds(self.time[[start, stop - 1]])
        near = np.flatnonzero((self.spans[:, 0] <= last) & (self.spans[:, 1] >= first))
        if not self.lazy:
            return DataNode(None, self.data[near])
        return Task(None, _from_boxes, List(*(block_of(self.data, (i,)) for i in near.tolist())))


def _inside(
    outlines: np.ndarray, time: np.ndarray, *geometry: np.ndarray, axis: Any, samples: int
) -> np.ndarray:
    image, time = np.zeros((time.size, samples), np.uint8), milliseconds(time)
    left, _, right, _ = shapely.bounds(outlines).T
    touching = outlines[(left <= time[-1]) & (right >= time[0])]
    paint(sample_runs(spans(touching, time), geometry[0], geometry[1], axis, samples), image, 1)
    return image.view(bool)


def mask(survey: xr.Dataset, regions: Table) -> xr.DataArray:
    """Mark the samples whose centres lie inside any outline.

    Parameters
    ----------
    survey : xarray.Dataset
        An echogram.
    regions : pandas.DataFrame or dask.dataframe.DataFrame
        Schools, or any table with an `outline` column. Echoview's markers mask nothing.

    Returns
    -------
    xarray.DataArray
        Boolean, on (ping_time, range), and by `channel` too if the transducers are at
        different depths. Lazy if `survey` or `regions` is.

    Examples
    --------
    >>> water = sl.simulate.scene(pings=300).water
    >>> schools = sl.echogram.find_schools(water)
    >>> int(mask(water, schools).sum()) == int(schools["samples"].sum())
    True
    """
    survey = check(survey)
    if "outline" not in getattr(regions, "columns", ()):
        raise InputError("regions must be a table with an outline column, as find_schools gives.")
    samples = survey.sizes["range"]
    inside = map_pings(
        partial(_inside, axis=range_axis(survey), samples=samples),
        survey,
        _Outlines(regions, survey["ping_time"].values),
        Pings(survey["ping_time"], dtype="datetime64[ns]"),
        *pings_of(survey, "transducer_depth", "depth_per_range"),
        name="mask",
        trailing={"range": samples},
        dtype=bool,
    )
    return labelled(inside, survey, "mask")


@kernel
def _keep(sv: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    out = np.empty(sv.shape, np.float32)
    source, flags, target = sv.reshape(-1), wanted.reshape(-1).view(np.uint8), out.reshape(-1)
    for i in range(source.size):
        target[i] = source[i] if (flags[i] != 0) | (source[i] != source[i]) else np.float32(-np.inf)
    return out


def keep(survey: xr.Dataset, where: xr.DataArray) -> xr.Dataset:
    """Turn everything outside a mask into empty water, which counts as zero.

    Parameters
    ----------
    survey : xarray.Dataset
        An echogram. Samples with no data stay NaN, inside the mask or not.
    where : xarray.DataArray
        Boolean, on any of the survey's dimensions; ``survey.Sv >= -70`` is a threshold.

    Returns
    -------
    xarray.Dataset
        The survey with -inf outside the mask. Lazy if `survey` or `where` is.

    Examples
    --------
    >>> survey = sl.simulate.survey(pings=10)
    >>> strong = keep(survey, survey.Sv >= -70)
    >>> float(strong.Sv.min()), int(strong.Sv.count()) == int(survey.Sv.count())
    (-inf, True)
    """
    survey = check(survey)
    if not (isinstance(where, xr.DataArray) and where.dtype == bool and {*where.dims} <= {*DIMS}):
        raise InputError(f"keep needs a boolean DataArray on some of {DIMS}, as mask gives.")
    try:
        xr.align(survey, where, join="exact", copy=False)
    except ValueError:
        raise InputError(
            "The mask has other pings or samples than the survey. Make it again."
        ) from None
    sizes = {dim: survey.sizes[dim] for dim in DIMS if dim != "channel" or dim in where.dims}
    wanted = Pings(xr.DataArray(where.variable.set_dims(sizes)), dtype=bool)
    shape = {"range": survey.sizes["range"]}
    sv = map_pings(_keep, survey, *pings_of(survey, "Sv"), wanted, name="keep", trailing=shape)
    return with_step(survey, "keep", {}, Sv=sv)
