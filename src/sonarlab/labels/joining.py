"""Joining labels to what was detected, by where they lie."""

from functools import partial

import numpy as np
import pandas as pd
import shapely

from ..model.errors import InputError
from ..model.files import PathLike
from ..model.tables import Table, map_tables
from .paths import following
from .store import Labels

_COVERED = 0.5
_PURE = 0.8


def covering(outlines: np.ndarray, regions: np.ndarray) -> np.ndarray:
    """Give the last of the regions that covers at least half of each outline, or -1."""
    own, other = shapely.STRtree(regions).query(outlines)
    shared = shapely.equals_exact(outlines[own], regions[other])
    overlap = shapely.area(shapely.intersection(outlines[own[~shared]], regions[other[~shared]]))
    shared[~shared] = overlap >= _COVERED * shapely.area(outlines[own[~shared]])
    found = np.full(len(outlines), -1)
    np.maximum.at(found, own[shared], other[shared])
    return found


def classed(regions: pd.DataFrame, origin: str = "person") -> pd.DataFrame:
    """Keep the analysis regions that a person, or a model, has given a class."""
    is_classed = (regions["region_type"] == "analysis") & regions["label"].notna()
    return regions[is_classed & (regions["origin"] == origin)]


def _attached(table: pd.DataFrame, regions: pd.DataFrame) -> pd.DataFrame:
    shape, find = ("path", following) if "path" in regions else ("outline", covering)
    shapes, columns = np.asarray(table[shape], object), {}
    for origin in ("person", "model"):
        own = classed(regions, origin).reset_index()
        columns[origin] = own.reindex(find(shapes, np.asarray(own[shape], object)))
    people = columns["person"]
    fractions = [each if isinstance(each, dict) else None for each in people["fractions"]]
    is_mixed = np.array([max(each.values()) if each else 1 for each in fractions]) < _PURE
    return table.assign(
        label=people["label"].mask(is_mixed).astype("str").array,
        fractions=pd.Series(fractions, table.index, object),
        region=people["region"].astype("str").array,
        model_label=columns["model"]["label"].astype("str").array,
    )


def marks_for(table: Table, labels: Labels | PathLike) -> pd.DataFrame:
    """Give the regions; or for a table of tracks, the labelled paths with the same columns."""
    if "outline" in table.columns:
        return Labels.of(labels).regions()
    if "path" not in table.columns:
        raise InputError("Labels go to a table with an outline, or to tracks, which have a path.")
    paths = Labels.of(labels).tracks().query("action == 'label'")
    return paths.assign(region_type="analysis", fractions=None)


def attach(table: Table, labels: Labels | PathLike) -> Table:
    """Give each school the class of the latest region that covers at least half of it.

    Parameters
    ----------
    table : pandas.DataFrame or dask.dataframe.DataFrame
        Schools, or any table with an `outline`, found with any settings or spacing. Tracks
        take the class of the labelled `path` that half of theirs follows.
    labels : Labels or path
        Only analysis regions that have a class count.

    Returns
    -------
    pandas.DataFrame or dask.dataframe.DataFrame
        The table with a person's `label`, `fractions` and `region`, missing where there is
        none. A mixture with under 80% of one species has no `label`, as it would mislead
        training. What a model wrote is kept apart, in `model_label`. Lazy if `table` is.

    Examples
    --------
    >>> schools = sl.echogram.find_schools(sl.simulate.scene(pings=200).water)
    >>> _ = sl.labels.Labels(folder / "labels.db").add(schools["outline"].iloc[1], "sprat")
    >>> attach(schools, folder / "labels.db")["label"].tolist()
    [nan, 'sprat', nan, nan]
    """
    return map_tables(partial(_attached, regions=marks_for(table, labels)), table)
