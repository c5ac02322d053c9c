"""The main job: from recordings to cells, schools, the seabed and a report."""

import json
import tempfile
import uuid
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from tqdm.dask import TqdmCallback

from .. import io
from ..io.survey import Source
from ..labels.store import with_notes
from ..model.echogram import notes
from ..model.errors import InputError
from ..model.files import PathLike
from ..model.track import is_moving
from ..recipe import Recipe
from ..recipe.classes import training_rows
from .folder import Folder, with_copies
from .mapping import write_maps
from .publishing import publish
from .report import CELLS, FIGURES
from .results import Results, compute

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
_VERSIONS = ("sonarlab", "echopype", "numpy", "xarray", "dask")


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


def _trained(survey: xr.Dataset, recipe: Recipe, path: Path) -> Recipe:
    """Train and score the recipe's model on its labels, which takes a pass of its own."""
    from .. import learn

    if (schools := recipe.replace(classes={"features": ()}).apply(survey).schools) is None:
        raise InputError("[classes] features need schools to classify. Enable [schools].")
    table = training_rows(schools, recipe.labels(), recipe.classes)
    features, model = table[list(recipe.classes.features)], learn.Classifier(recipe.classes.kind)
    groups = learn.default_groups(table)
    scores = learn.validate(model, features, table["label"], groups=groups, folds=5)
    model.fit(features, table["label"]).save(path, scores=scores)
    return recipe.replace(classes={"model": str(path)})


def _job(facts: Any, recipe: Recipe, survey: xr.Dataset) -> str:
    """Identify a run by its inputs and settings, and the content of the files that they name."""
    # A Dataset may have been changed in any way, so no two runs on one are known to be the same.
    mark = uuid.uuid4() if "The Dataset" in notes(survey, "sources") else None
    labels, model = recipe.labels(), recipe.files().get(("classes", "model"))
    contents = [labels and labels.history().to_csv(), model and model.read_bytes()]
    contents += [io.read_outline(path).to_wkt().to_csv() for path in [recipe.maps.outline] if path]
    return repr(
        [facts, mark, contents, recipe.with_files(dict.fromkeys(recipe.files(), "")).to_toml()]
    )


def _write(results: Results, recipe: Recipe, folder: Path, is_trained: bool) -> None:
    schools = results.schools.assign(region_id=np.arange(len(results.schools)) + 1)
    io.write_cells(results.cells.drop_dims("label", errors="ignore"), folder / "cells.csv")
    results.cells.to_netcdf(folder / "cells.nc", engine="netcdf4")
    io.write_table(schools[["region_id", *results.schools.columns]], folder / "schools.csv")
    regions = with_notes(schools.assign(label=schools.get("class"), author="sonarlab run"))
    io.write_regions(regions, folder / "schools.evr")
    io.write_line(results.seabed, folder / "seabed.evl")
    packed = {name: {"zlib": True, "complevel": 1} for name in ("before", "after")}
    results.figures.to_netcdf(folder / FIGURES, engine="netcdf4", encoding=packed)
    if "NASC_by_class" in results.cells:
        io.write_table(_class_table(results.cells), folder / "classes.csv")
    recipe = with_copies(recipe, folder)
    if is_trained:  # So that with more labels, this recipe trains again.
        recipe = recipe.replace(classes={"model": None})
    recipe.write(folder / "recipe.toml")


def run(
    source: Source,
    out: PathLike,
    *,
    recipe: Any = None,
    overwrite: bool = False,
    report: bool = True,
    progress: bool = True,
    say: Callable[[str], Any] = lambda _: None,
) -> Path:
    """Clean a survey, find its seabed and schools, integrate it, and write the results.

    This is ``sonarlab run``. It computes on a dask.distributed client if there is one.

    Parameters
    ----------
    source : path, URL, xarray.Dataset, or a list of them
        As for `open_survey`.
    out : path
        A folder that is new, empty, or holds only the output of the same run.
    recipe : Recipe, mapping or path, optional
        The settings. What is left out is chosen to suit the survey.
    overwrite : bool, default False
        Whether to write into a folder that holds other work, replacing files of the same names.
    report : bool, default True
        Whether to write ``report.ipynb`` and ``report.html``.
    progress : bool, default True
        Whether to show a bar if it takes over two seconds.
    say : callable, optional
        Is told each choice that was made.

    Returns
    -------
    pathlib.Path
        The folder. It holds ``cells.csv``, ``cells.nc``, ``schools.csv``, ``schools.evr``,
        ``seabed.evl``, the ``recipe.toml`` that repeats the run, and the report.

    Examples
    --------
    >>> out = run(sl.simulate.survey(pings=100), folder / "results", report=False)
    >>> (out / "cells.csv").read_text()[:37]
    'Frequency,Interval,Layer,Sv_mean,NASC'
    """
    recipe, folder = Recipe.of(recipe), Folder(Path(out).expanduser(), overwrite)
    survey = recipe.open(source)
    recipe, choices = recipe.fitted(survey)
    facts = io.describe(survey)
    folder.claim(_job(facts, recipe, survey))
    for choice in choices:
        say(choice)
    with folder.adding() as scratch, tempfile.TemporaryDirectory() as private:
        # Labels may be edited while this runs.
        if labels := recipe.labels():
            labels.copy_to(copy := Path(private) / "labels.db")
            recipe = recipe.replace(classes={"labels": str(copy)})
        with TqdmCallback(desc="Seeking a cut", delay=2, disable=not progress):
            recipe, cut = recipe.with_cut(survey)
        if is_trained := bool(recipe.classes.features) and recipe.classes.model is None:
            recipe = _trained(survey, recipe, Path(private) / "model.npz")
        results = compute(survey, recipe, progress)
        doubts = cut + _doubts(results)
        if recipe.maps.enabled:
            doubts += write_maps(_mappable(survey, results, recipe), recipe, scratch)
        for doubt in doubts:
            say(doubt)
        versions = ", ".join(f"{name} {version(name)}" for name in _VERSIONS)
        about = {"facts": facts, "choices": choices + doubts, "versions": versions}
        results.figures.attrs["about"] = json.dumps(about)
        _write(results, recipe, scratch, is_trained)
    if report:
        with folder.adding() as scratch:
            publish(CELLS, folder.path, scratch / "report")
    return folder.path
