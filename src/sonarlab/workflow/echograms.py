"""The run on an echosounder's survey."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from tqdm.dask import TqdmCallback

from .. import io
from ..labels.store import with_notes
from ..model.errors import InputError
from ..model.track import is_moving
from ..recipe import Recipe
from ..recipe.classes import training_rows
from .job import Job
from .mapping import write_maps
from .report import FIGURES
from .results import Results, compute
from .training import trained

_SUSPECT = -38.0  # dB, as the mean of a whole cell
_CLASS_COLUMNS = {
    "frequency": "Frequency",
    "interval": "Interval",
    "label": "Region_class",
    "NASC": "NASC",
    "start_time": "start_time",
    "latitude": "Lat_M",
    "longitude": "Lon_M",
}


def _doubts(results: Results) -> list[str]:
    """Refuse a run that integrated nothing, and point to cells as loud as the seabed."""
    cells = results.cells
    if not (cells["thickness"] > 0).any():
        raise InputError(
            "No water lies between the limits and under the surface. "
            "Check the limits, the transducer's depth, and whether it looks up."
        )
    loud = (cells["Sv"] > _SUSPECT).any(["channel", "layer"]).values
    if not loud.any():
        return []
    first = np.datetime_as_string(cells["start_time"].values[loud][0], "s")
    return [
        f"CHECK THE SEABED: {loud.sum():,} of {loud.size:,} intervals, the first at {first}, have "
        f"a cell over {_SUSPECT:.0f} dB. Unless that is a very dense school, NASC there is "
        "seabed or noise: lower [seabed] threshold, or set [limits]."
    ]


def _class_table(cells: xr.Dataset) -> pd.DataFrame:
    nasc = cells["NASC_by_class"].sum("layer", min_count=1).astype(np.float32)
    table = nasc.to_dataframe("NASC").reset_index()
    table = table.assign(frequency=table["frequency"] / 1e3, interval=table["interval"] + 1)
    return table[list(_CLASS_COLUMNS)].rename(columns=_CLASS_COLUMNS)


def _mappable(survey: xr.Dataset, results: Results, recipe: Recipe) -> dict[str, Any]:
    if not is_moving(survey):
        return {}
    from .. import maps

    points = {"NASC": maps.as_points(results.cells, frequency=recipe.frequency)}
    if results.seabed.notnull().any() and not recipe.reading.upward:
        points["depth"] = maps.soundings(survey, results.seabed, most=200_000)
    return points


def _write(results: Results, folder: Path) -> None:
    schools = results.schools.assign(region_id=np.arange(len(results.schools)) + 1)
    io.write_cells(results.cells.drop_dims("label", errors="ignore"), folder / "cells.csv")
    results.cells.to_netcdf(folder / "cells.nc", engine="netcdf4")
    io.write_table(schools[["region_id", *results.schools.columns]], folder / "schools.csv")
    regions = with_notes(schools.assign(label=schools.get("class"), author="sonarlab run"))
    io.write_regions(regions, folder / "schools.evr")
    io.write_line(results.seabed, folder / "seabed.evl")
    if results.queue is not None:
        io.write_table(results.queue, folder / "review.csv")
    packed = {name: {"zlib": True, "complevel": 1} for name in ("before", "after")}
    results.figures.to_netcdf(folder / FIGURES, engine="netcdf4", encoding=packed)
    if "NASC_by_class" in results.cells:
        io.write_table(_class_table(results.cells), folder / "classes.csv")


def analyse(survey: xr.Dataset, recipe: Recipe, job: Job) -> Recipe:
    """Write an echogram's results, and give the recipe with any cut or model that was found."""
    with TqdmCallback(desc="Preparing", delay=2, disable=not job.progress):
        recipe, cut = recipe.with_cut(survey)
        if recipe.classes.features and recipe.classes.model is None:
            if (schools := recipe.replace(classes={"features": ()}).apply(survey).schools) is None:
                raise InputError("[classes] features need schools to classify. Enable [schools].")
            recipe = trained(
                training_rows(schools, recipe.labels(), recipe.classes), recipe, job.private
            )
    results = compute(survey, recipe, job.progress)
    job.notes += cut + _doubts(results)
    if recipe.maps.enabled:
        job.notes += write_maps(_mappable(survey, results, recipe), recipe, job.folder)
    job.record()
    _write(results, job.folder)
    return recipe
