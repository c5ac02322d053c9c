"""The main job: from recordings to cells, schools, the seabed and a report."""

import json
import shutil
import uuid
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from .. import io
from ..io.survey import Source
from ..model.echogram import notes
from ..model.errors import InputError
from ..model.files import PathLike
from ..recipe import Recipe
from .folder import Folder
from .publishing import publish
from .report import CELLS, FIGURES
from .results import Results, compute

_CALIBRATION = "calibration.ecs"
_SUSPECT = -38.0  # dB, as the mean of a whole cell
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


def _write(results: Results, recipe: Recipe, folder: Path) -> None:
    schools = results.schools.assign(region_id=np.arange(len(results.schools)) + 1)
    io.write_cells(results.cells, folder / "cells.csv")
    results.cells.to_netcdf(folder / "cells.nc", engine="netcdf4")
    io.write_table(schools[["region_id", *results.schools.columns]], folder / "schools.csv")
    io.write_regions(schools, folder / "schools.evr")
    io.write_line(results.seabed, folder / "seabed.evl")
    packed = {name: {"zlib": True, "complevel": 1} for name in ("before", "after")}
    results.figures.to_netcdf(folder / FIGURES, engine="netcdf4", encoding=packed)
    if recipe.reading.calibration is not None:
        shutil.copyfile(Path(recipe.reading.calibration).expanduser(), folder / _CALIBRATION)
        recipe = recipe.replace(reading={"calibration": _CALIBRATION})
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
    # A Dataset may have been changed in any way, so no two runs on one are known to be the same.
    mark = uuid.uuid4() if "The Dataset" in notes(survey, "sources") else None
    folder.claim(repr([facts, mark, recipe.replace(reading={"calibration": None}).to_toml()]))
    for choice in choices:
        say(choice)
    results = compute(survey, recipe, progress)
    choices += (doubts := _doubts(results))
    for doubt in doubts:
        say(doubt)
    versions = ", ".join(f"{name} {version(name)}" for name in _VERSIONS)
    about = {"facts": facts, "choices": choices, "versions": versions}
    results.figures.attrs["about"] = json.dumps(about)
    with folder.adding() as scratch:
        _write(results, recipe, scratch)
    if report:
        with folder.adding() as scratch:
            publish(CELLS, folder.path, scratch / "report")
    return folder.path
