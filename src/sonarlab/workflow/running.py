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
from ..model.cube import is_cube
from ..model.echogram import notes
from ..model.errors import InputError
from ..model.files import PathLike
from ..model.track import is_moving
from ..recipe import Recipe
from ..recipe.classes import training_rows
from .folder import Folder, with_copies
from .mapping import write_maps
from .publishing import publish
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


def _job(facts: Any, recipe: Recipe, survey: xr.Dataset) -> str:
    """Identify a run by its inputs and settings, and the content of the files that they name."""
    # A Dataset may have been changed in any way, so no two runs on one are known to be the same.
    mark = uuid.uuid4() if "The Dataset" in (notes(survey, "sources") or ["The Dataset"]) else None
    labels, files = recipe.labels(), recipe.files()
    contents = [file.read_bytes() for key, file in files.items() if key[1] != "labels"]
    contents += [labels.history().to_csv().encode()] if labels else []
    return repr(
        [facts, mark, contents, recipe.with_files(dict.fromkeys(recipe.files(), "")).to_toml()]
    )


def _write(results: Results, folder: Path) -> None:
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


def _analyse(
    survey: xr.Dataset,
    recipe: Recipe,
    folder: Path,
    private: Path,
    about: dict[str, Any],
    progress: bool,
) -> Recipe:
    """Write an echogram's results, and give the recipe with any cut or model that was found."""
    with TqdmCallback(desc="Preparing", delay=2, disable=not progress):
        recipe, cut = recipe.with_cut(survey)
        if recipe.classes.features and recipe.classes.model is None:
            if (schools := recipe.replace(classes={"features": ()}).apply(survey).schools) is None:
                raise InputError("[classes] features need schools to classify. Enable [schools].")
            recipe = trained(
                training_rows(schools, recipe.labels(), recipe.classes), recipe, private
            )
    results = compute(survey, recipe, progress)
    about["choices"] += cut + _doubts(results)
    if recipe.maps.enabled:
        about["choices"] += write_maps(_mappable(survey, results, recipe), recipe, folder)
    results.figures.attrs["about"] = json.dumps(about)
    _write(results, folder)
    return recipe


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
        As for `open_survey`; or for `open_cube`, to find targets and tracks instead.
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
        ``seabed.evl``, the ``recipe.toml`` that repeats the run, and the report. For a cube,
        ``targets.csv`` and ``tracks.csv`` take the place of the first five.

    Examples
    --------
    >>> out = run(sl.simulate.survey(pings=100), folder / "results", report=False)
    >>> (out / "cells.csv").read_text()[:37]
    'Frequency,Interval,Layer,Sv_mean,NASC'
    """
    recipe, folder = Recipe.of(recipe), Folder(Path(out).expanduser(), overwrite)
    survey = recipe.open(source)
    recipe, choices = (recipe, []) if is_cube(survey) else recipe.fitted(survey)
    versions = ", ".join(f"{name} {version(name)}" for name in _VERSIONS)
    about: dict[str, Any] = {
        "facts": io.describe(survey),
        "choices": [*choices],
        "versions": versions,
    }
    folder.claim(_job(about["facts"], recipe, survey))
    for choice in choices:
        say(choice)
    with folder.adding() as scratch, tempfile.TemporaryDirectory() as private:
        # Labels may be edited while this runs.
        if labels := recipe.labels():
            labels.copy_to(copy := Path(private) / "labels.db")
            recipe = recipe.replace(classes={"labels": str(copy)})
        if is_cube(survey):
            from .cubes import CELLS, analyse

            with TqdmCallback(desc="Tracking", delay=2, disable=not progress):
                used = analyse(survey, recipe, scratch, Path(private), about)
        else:
            from .report import CELLS

            used = _analyse(survey, recipe, scratch, Path(private), about, progress)
        used = with_copies(used, scratch)
        # A model that was trained here is not named, so that with more labels it trains again.
        used = used.replace(classes={"model": recipe.classes.model and used.classes.model})
        (scratch / "recipe.toml").write_text(used.to_toml(cube=is_cube(survey)), "utf-8")
    for doubt in about["choices"][len(choices) :]:
        say(doubt)
    if report:
        with folder.adding() as scratch:
            publish(CELLS, folder.path, scratch / "report")
    return folder.path
