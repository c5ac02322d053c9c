"""Doubting a recipe's seabed line, and suggesting another."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from .. import echogram, nets
from ..echogram.seabed.review import weighed
from ..labels import Labels
from ..model.lines import on_pings
from .lines import ACCEPTED, SAME

if TYPE_CHECKING:
    from .steps import Recipe

_LONGEST_BRIDGE, _CONTEXT = 60, 40  # Pings.


def reviewer_of(recipe: "Recipe") -> Any:
    """Load a recipe's reviewer, or give None if it has none and the nets extra is missing."""
    if recipe.review.model:
        return nets.SeabedReviewer.load(recipe.review.model)
    return nets.SeabedReviewer.pretrained() if nets.available() else None


def doubts(survey: xr.Dataset, line: xr.DataArray, recipe: "Recipe") -> xr.Dataset:
    """Give each ping's `line`, the range `found` by the seabed finder, its `doubt` and `stake`."""
    frequency, found = recipe.frequency, line
    if recipe.seabed.line or recipe.classes.labels:
        automatic = recipe.replace(seabed={"line": None}, classes={"labels": None})
        found = automatic.find_seabed(survey)["seabed_range"]
    if reviewer := reviewer_of(recipe):
        doubt = reviewer.predict(survey, line, frequency=frequency)
        by = "a network, first trained on simulated surveys"
    else:
        rules = echogram.review_baselines(survey, line, frequency=frequency)
        doubt = np.fmax(rules["jump"], rules["disagreement"])
        by = "simple rules, as the nets extra is not installed"
    pings = weighed(survey, line, found, doubt, frequency, recipe.seabed.offset)
    return pings.assign(line=line.variable, found=found.variable).assign_attrs(by=by)


def undecided(depth: xr.DataArray, labels: Labels | None) -> np.ndarray:
    """Mark the pings in which a line has been neither redrawn, nor accepted as it now is."""
    time, left = depth["ping_time"].values, np.ones(depth.size, bool)
    for name in ("seabed", ACCEPTED):
        for edit in labels.line_edits(name) if labels else ():
            ends = edit["ping_time"].values
            own = slice(*np.searchsorted(time, [ends.min(), ends.max() + np.timedelta64(1, "ns")]))
            if own.start < own.stop:
                now = depth[own].reset_coords(drop=True)
                moved = abs(on_pings(now.to_dataset(name="now"), edit).values - now.values)
                left[own] &= (moved > SAME) & (name == ACCEPTED)
    return left


def suggestion(
    survey: xr.Dataset, line: xr.DataArray, found: xr.DataArray, pings: slice, recipe: "Recipe"
) -> xr.DataArray | None:
    """Give better ranges for a stretch of a line, or None if nothing at hand is plausible.

    That is `find_seabed`'s line, as far as the two differ; or else a straight bridge.
    """
    agrees = np.flatnonzero(~(np.abs(line.values - found.values) > SAME))
    first = agrees[agrees <= pings.start].max(initial=0)
    last = agrees[agrees >= pings.stop - 1].min(initial=line.size - 1)
    wide, own = slice(first, last + 1), line[pings]
    candidates = [found[wide].fillna(line[wide])] if abs(found[pings] - own).max() > SAME else []
    if 2 < own.size <= _LONGEST_BRIDGE and own[[0, -1]].notnull().all():
        ends = pd.Series(own.values).where(np.isin(np.arange(own.size), [0, own.size - 1]))
        candidates.append(own.copy(data=ends.interpolate().to_numpy()))
    near = slice(max(first - _CONTEXT, 0), last + _CONTEXT)
    some, reviewer = survey.isel(ping_time=near), reviewer_of(recipe)
    for each in (each.rename("range") for each in candidates):
        tried = each.reindex_like(line[near]).fillna(line[near].variable)
        if reviewer:
            doubt = reviewer.predict(some, tried, frequency=recipe.frequency)
        else:
            doubt = echogram.review_baselines(some, tried, frequency=recipe.frequency)["echo"]
        is_sound = doubt.sel(ping_time=each["ping_time"]).values < 0.5
        if is_sound.mean() > 0.8:  # The few picks that are not are bridged.
            sound = pd.Series(each.values).where(is_sound)
            return each.copy(data=sound.interpolate(limit_direction="both").to_numpy())
    return None
