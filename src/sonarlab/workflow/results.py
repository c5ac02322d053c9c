"""Computing all that a run writes, in one pass over the survey."""

from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr
from tqdm.auto import tqdm

from ..echogram import limit
from ..echogram.integration import depth_extent
from ..echogram.seabed.comparison import COARSEST
from ..echogram.seabed.review import stretches
from ..model.batches import compute_together, threads
from ..model.chunks import extent, ping_chunks
from ..model.echogram import channel_index, range_axis
from ..model.lines import depth_at
from ..model.tables import concatenate, to_boxes
from ..plot.pictures import thin_track
from ..plot.pixels import by_ping
from ..plot.views import fits
from ..recipe import Recipe
from ..recipe.review import doubts, undecided

_PIXELS = (1000, 320)
_CHUNKS_PER_THREAD = 400


@dataclass(frozen=True)
class Results:
    """What a recipe gave, in memory. `figures` is what the report draws from."""

    cells: xr.Dataset
    schools: pd.DataFrame
    seabed: xr.DataArray
    figures: xr.Dataset
    queue: pd.DataFrame | None


def _depths(survey: xr.Dataset, recipe: Recipe) -> tuple[float, float]:
    """Frame the pictures. A short recording can afford a first look, for a seabed far up."""
    deepest = depth_extent(survey)[1]
    if (
        fits(survey, slice(0, survey.sizes["ping_time"]))
        and extent(survey["depth_per_range"])[0] > 0
    ):
        water = limit(survey, far=recipe.find_seabed(survey)["seabed_range"])
        deepest = min(deepest, 1.2 * float(depth_at(water, water["far_range"]).max()) + 2)
    return 0.0, max(deepest, 1.0)


def compute(survey: xr.Dataset, recipe: Recipe, progress: bool) -> Results:
    """Apply a fitted recipe to a lazy survey."""
    survey = recipe.prepare(survey)
    analysis, depths = recipe.apply(survey), _depths(survey, recipe)
    main, time = channel_index(survey, recipe.frequency), survey["ping_time"].values
    before = by_ping(survey.isel(channel=[main]), depths, _PIXELS)
    after = by_ping(recipe.thresholded(analysis.water), depths, _PIXELS)
    cells, columns = analysis.cells, after["ping"].values
    if analysis.classes is not None:
        cells = cells.assign(NASC_by_class=analysis.classes)
    wanted: list[Any] = [(da.asarray(analysis.seabed["seabed_depth"].data), 0, None)]
    review = xr.Dataset()
    is_fine = range_axis(survey)[1] <= COARSEST
    if recipe.review.enabled and is_fine and (recipe.seabed.enabled or recipe.seabed.line):
        review = doubts(survey, analysis.seabed["seabed_range"], recipe)[["doubt", "stake"]]
    wanted += [(before.data, 1, columns), (after.data, 1, columns)]
    wanted += [(variable.data, 1, cells["first_ping"].values) for variable in cells.values()]
    wanted += [(da.asarray(variable.data), 0, None) for variable in review.values()]
    if (lazy := analysis.schools) is not None:
        wanted.append(
            (to_boxes(lazy), 0, np.searchsorted(time, np.array(lazy.divisions[:-1], time.dtype)))
        )

    chunks = max(1, _CHUNKS_PER_THREAD * threads() // survey.sizes["channel"])
    with tqdm(
        desc="Processing", total=time.size, unit="ping", delay=2, disable=not progress
    ) as bar:
        depth, raw, clean, *rest = compute_together(
            wanted, time.size, chunks * ping_chunks(survey)[0], bar
        )

    schools = pd.DataFrame({"outline": []}) if lazy is None else concatenate(rest.pop())
    seabed, queue = xr.DataArray(depth, {"ping_time": time}, "ping_time"), None
    if review:
        stake, doubt = rest.pop(), rest.pop()
        queue = stretches(time, doubt * undecided(seabed, recipe.labels()), stake)
    track = thin_track(survey)
    figures = xr.Dataset(
        {
            "before": (("ping", "depth"), raw[0].astype(np.float32)),
            "after": (after.dims, clean.astype(np.float32)),
            "latitude": ("ping_time", track["latitude"]),
            "longitude": ("ping_time", track["longitude"]),
        },
        {**after.coords, "ping_time": track.index, "frequency": survey["frequency"].variable},
        review.attrs,
    )
    return Results(
        cells.copy(data=dict(zip(cells, rest, strict=True))), schools, seabed, figures, queue
    )
