"""From a fish finder's detections to points of concentration, with the empty water as zero."""

from collections.abc import Sequence
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
import xarray as xr

from ..echogram.resampling import Course
from ..model.echogram import check_log
from ..model.errors import InputError, require_positive
from ..model.places import located, metric_crs, projected
from ..model.tables import computed
from ..model.time import milliseconds
from .search import triangles

FISH = ("fish", "bottom fish", "predator")
_NEAREST = 1.0  # m: a fish nearer than this would count for thousands.


def concentrations(
    log: xr.Dataset,
    detections: Any,
    *,
    beam: float = 20.0,
    length: float | None = None,
    fish: Sequence[str] = FISH,
) -> gpd.GeoDataFrame:
    """Give fish and predators per hectare, and the cover of vegetation, along the track.

    At range r the beam sweeps a width of 2 r tan(beam / 2), so each fish counts for one over that
    width: an even density over a slope then maps flat. Counts and metres sailed are added up in
    squares, so a repeated pass adds to both. A boat at rest sweeps nothing, and its fish are left
    out. Schools are not counted, as their fish cannot be.

    Parameters
    ----------
    log : xarray.Dataset
        A fish finder's.
    detections : table
        With a `class` and an `outline`, as `sl.nets.Detector.predict` gives.
    beam : float, default 20.0
        The full angle in degrees within which a fish is seen. Densities go as one over it.
    length : float, optional
        Metres on the side of a square. By default half the spacing of the tracks.
    fish : sequence of str
        The classes that count as fish.

    Returns
    -------
    geopandas.GeoDataFrame
        For `grid`: `fish` and `predators` per hectare, `vegetation` as the percentage of the
        track over grass, and the metres `sailed`.

    Examples
    --------
    >>> made = sl.simulate.log(metres=300, depth=7)
    >>> list(concentrations(made.survey, made.objects))[-5:-1]
    ['sailed', 'fish', 'predators', 'vegetation']
    """
    log, found = check_log(log), computed(detections)
    if not 0 < beam < 150:
        raise InputError(f"beam must be an angle in degrees, such as 20, but is {beam}.")
    sailed, time = Course.of(log).sailed, milliseconds(log["ping_time"].values)
    start, top, end, bottom = shapely.bounds(np.asarray(found["outline"], object)).reshape(-1, 4).T
    ping = np.searchsorted(time, (start + end) / 2).clip(max=time.size - 1)
    # An arch is nearest at its top, where its thickness is the pulse's and not the beam's.
    metres = np.maximum(
        np.minimum((top + bottom) / 2, top + 0.15) - log["transducer_depth"].values[ping], _NEAREST
    )
    weight = 1e4 / (2 * metres * np.tan(np.radians(beam / 2))) * (sailed[ping] > 0)
    table = pd.DataFrame({name: log[name].values for name in ("latitude", "longitude")}).assign(
        time=log["ping_time"].values, sailed=sailed
    )
    for name, classes in {"fish": fish, "predators": ["predator"]}.items():
        table[name] = np.bincount(ping, weight * found["class"].isin(classes).to_numpy(), time.size)
    is_grass = (found["class"] == "grass").to_numpy()
    opened, closed = (
        np.bincount(np.searchsorted(time, each[is_grass]), minlength=time.size + 1)
        for each in (start, end)
    )
    table["vegetation"] = 100 * sailed * ((opened - closed).cumsum()[:-1] > 0)
    if not (sailed > 0).any():
        raise InputError(
            "The boat made no way, so it swept no water, and there is no concentration."
        )
    points = located(table[sailed > 0], "this log")
    xy = shapely.get_coordinates(projected(points.geometry, metric_crs(points.geometry)))
    require_positive(
        length=(length := max(triangles(xy)[1] / 2, 10.0) if length is None else length)
    )
    squares = points.drop(columns="geometry").groupby([xy[:, 0] // length, xy[:, 1] // length])
    sums = squares[["sailed", "fish", "predators", "vegetation"]].sum()
    sums.iloc[:, 1:] = sums.iloc[:, 1:].div(sums["sailed"], axis=0)
    places = squares[["time", "latitude", "longitude"]].agg(lambda own: own.iloc[len(own) // 2])
    # A corner of a square that the track barely clips would be all noise.
    is_crossed = sums["sailed"] >= min(length / 4, sums["sailed"].max())
    points = located(places.join(sums)[is_crossed].reset_index(drop=True), "this log")
    points.attrs["column_units"] = {"fish": "1/ha", "predators": "1/ha", "vegetation": "%"}
    return points
