"""Doubting a recipe's seabed line."""

from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from .. import echogram, nets
from ..echogram.review import at_stake
from ..labels import Labels

if TYPE_CHECKING:
    from .steps import Recipe


def doubts(survey: xr.Dataset, line: xr.DataArray, recipe: "Recipe") -> xr.Dataset:
    """Give each ping's `line`, the range `found` by the seabed finder, its `doubt` and `stake`."""
    frequency, found = recipe.frequency, line
    if recipe.seabed.line or recipe.classes.labels:
        found = recipe.replace(seabed={"line": None}, classes={"labels": None}).find_seabed(survey)[
            "seabed_range"
        ]
    if recipe.review.model or nets.available():
        reviewer = (
            nets.SeabedReviewer.load(recipe.review.model)
            if recipe.review.model
            else nets.SeabedReviewer.pretrained()
        )
        doubt = reviewer.predict(survey, line, frequency=frequency)
        by = "a network, first trained on simulated surveys"
    else:
        rules = echogram.review_baselines(survey, line, frequency=frequency)
        doubt = np.fmax(rules["jump"], rules["disagreement"])
        by = "simple rules, as the nets extra is not installed"
    columns = {
        "line": line,
        "found": found,
        "doubt": doubt,
        "stake": at_stake(survey, line, found, frequency),
    }
    return xr.Dataset(
        {name: each.variable for name, each in columns.items()},
        {"ping_time": survey["ping_time"]},
        {"by": by},
    )


def undecided(time: np.ndarray, labels: Labels | None) -> np.ndarray:
    """Mark the pings in which the seabed has been neither accepted nor redrawn."""
    left = np.ones(time.size, bool)
    for edit in labels.line_edits() if labels else ():
        ends = edit["ping_time"].values
        left[np.searchsorted(time, ends.min()) : np.searchsorted(time, ends.max(), "right")] = False
    return left
