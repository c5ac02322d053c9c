"""The main job: from recordings to results and a report."""

import importlib
import tempfile
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import xarray as xr

from .. import io, workflow
from ..io.survey import Source
from ..model.cube import is_cube
from ..model.echogram import is_log, notes
from ..model.files import PathLike
from ..model.provenance import is_simulated
from ..recipe import Recipe
from .folder import Folder, with_copies
from .job import Job

_REPORTS = {"echograms": "Report", "cubes": "CubeReport", "logs": "LogReport"}


def _identity(facts: Any, recipe: Recipe, survey: xr.Dataset) -> str:
    """Identify a run by its inputs and settings, and the content of the files that they name."""
    # A Dataset may have been changed in any way, so no two runs on one are known to be the same.
    mark = uuid.uuid4() if "The Dataset" in (notes(survey, "sources") or ["The Dataset"]) else None
    labels, files = recipe.labels(), recipe.files()
    contents = [file.read_bytes() for key, file in files.items() if key[1] != "labels"]
    contents += [labels.history().to_csv().encode()] if labels else []
    return repr(
        [facts, mark, contents, recipe.with_files(dict.fromkeys(recipe.files(), "")).to_toml()]
    )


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
        Is told each choice that was made, and then the account and any doubts, a line at a time.

    Returns
    -------
    pathlib.Path
        The folder. It holds the ``recipe.toml`` that repeats the run, and the report. An
        echosounder's results are ``cells.csv``, ``cells.nc``, ``account.csv``, ``review.csv``,
        ``schools.csv``, ``schools.evr``, ``seabed.evl`` and ``upper.evl``. A cube's are
        ``targets.csv`` and ``tracks.csv``; a fish finder's, ``detections.csv`` and maps.

    Examples
    --------
    >>> out = run(sl.simulate.survey(pings=100), folder / "results", report=False)
    >>> (out / "cells.csv").read_text()[:37]
    'Frequency,Interval,Layer,Sv_mean,NASC'
    """
    recipe, folder = Recipe.of(recipe), Folder(Path(out).expanduser(), overwrite)
    survey = recipe.open(source)
    # So that the recipe repeats the run from the files, it says how a Dataset was opened.
    opened_with = getattr(source, "encoding", {}).get("reading", {})
    recipe = recipe.replace(reading=opened_with | recipe.reading.model_dump(exclude_defaults=True))
    recipe, choices = recipe.fitted(survey)
    name = "cubes" if is_cube(survey) else "logs" if is_log(survey) else "echograms"
    kind, facts = importlib.import_module(f".{name}", __package__), io.describe(survey)
    facts |= {"Files": notes(survey, "sources")}
    folder.claim(_identity(facts, recipe, survey))
    for choice in choices:
        say(choice)
    with folder.adding() as scratch, tempfile.TemporaryDirectory() as private:
        # Labels may be edited while this runs.
        if labels := recipe.labels():
            labels.copy_to(copy := Path(private) / "labels.db")
            recipe = recipe.replace(classes={"labels": str(copy)})
        job = Job(scratch, Path(private), facts, [*choices], progress, is_simulated(survey))
        used = with_copies(kind.analyse(survey, recipe, job), scratch)
        # A model that was trained here is not named, so that with more labels it trains again.
        used = used.replace(classes={"model": recipe.classes.model and used.classes.model})
        (scratch / "recipe.toml").write_text(used.to_toml(name), "utf-8")
    for line in [*job.summary, *job.notes[len(choices) :]]:
        say(line)
    if report:
        from .publishing import publish

        with folder.adding() as scratch:
            publish(getattr(workflow, _REPORTS[name])(folder.path), scratch / "report")
    return folder.path
