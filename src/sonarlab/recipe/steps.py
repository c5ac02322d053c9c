"""How each step of a recipe is applied."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from .. import echogram, nets
from ..echogram.integration import depth_extent
from ..echogram.seabed.detection import seabed_by_channel
from ..io import open_survey, read_line
from ..io.cubes import holds_cube
from ..io.survey import Source
from ..labels import Labels, attach, corrected, edited_line, edited_tracks
from ..model import (
    NOMINAL_SPEED,
    DataWarning,
    InputError,
    channel_index,
    is_moving,
    notes,
    range_at,
)
from ..model.chunks import is_lazy
from ..model.cube import is_cube
from ..model.echogram import channel_key, check, is_log
from ..model.lines import on_pings
from ..model.provenance import announce
from ..model.tables import Table, computed
from . import classes as classing
from .sections import Reading
from .settings import Settings

_FILTERS = ("impulse_noise", "attenuated_pings", "transient_noise", "background_noise")


def _is_averaged(survey: xr.Dataset) -> bool:
    return "MVBS" in survey.attrs.get("instrument", "")


@dataclass(frozen=True)
class Analysis:
    """What a recipe makes of a survey; all of it is lazy if the survey is.

    Attributes
    ----------
    seabed : xarray.Dataset
        As `find_seabed` gives.
    water : xarray.Dataset
        The survey, cleaned and limited.
    schools : pandas.DataFrame, dask.dataframe.DataFrame or None
        As `find_schools` gives.
    cells : xarray.Dataset
        All the water, as `integrate` gives; if asked for, also `NASC_weak`, `NASC_strong` and
        `NASC_dead_zone`.
    classes : xarray.DataArray or None
        As `nasc_by_class` gives, if there are labels or a model. The schools then have a
        `class`: a person's label, or else the model's prediction.
    """

    seabed: xr.Dataset
    water: xr.Dataset
    schools: Table | None
    cells: xr.Dataset
    classes: xr.DataArray | None = None


class Recipe(Settings):
    """Every setting of an analysis. What is left out is chosen to suit the survey.

    The sections are those of ``recipe.toml``, which docs/recipes.md lists. A recipe is only
    ever data: nothing in it is run.

    Examples
    --------
    >>> recipe = Recipe(schools={"threshold": -65}, integration={"metres": 200})
    >>> analysis = recipe.apply(sl.simulate.survey(pings=200))
    >>> analysis.cells.sizes["interval"], len(analysis.schools)
    (4, 4)
    """

    def open(self, source: Source) -> xr.Dataset:
        """Open recordings as an echogram, or as a cube if they are a multibeam sonar's."""
        if holds_cube(source):
            return self.multibeam.open(
                source[0] if isinstance(source, list) and len(source) == 1 else source
            )
        done = Reading(**getattr(source, "encoding", {}).get("reading", {}))
        return open_survey(source, **{k: v for k, v in self.reading if v != getattr(done, k)})

    def as_opened(self, survey: xr.Dataset) -> Self:
        """Take the options that a survey was opened with, and warn of any that it lacks."""
        if (used := survey.encoding.get("reading")) is None:
            return self
        if lacking := sorted(self.reading.model_dump(exclude_defaults=True).keys() - used.keys()):
            warnings.warn(
                f"The recipe sets {' and '.join(lacking)}, but this survey was opened without, so "
                "a run would differ from what is shown. Open it with recipe.open(...).",
                DataWarning,
                stacklevel=3,
            )
        return self.replace(reading=used)

    def tracked(self, cube: xr.Dataset) -> pd.DataFrame:
        """Compute a cube's targets and their tracks, with a person's edits."""
        from ..multibeam import find_targets, track

        targets = find_targets(cube, **vars(self.multibeam.detection()))
        tracked = computed(track(targets, **vars(self.multibeam.tracking())))
        return tracked if (labels := self.labels()) is None else edited_tracks(tracked, labels)

    def described(self, tracked: pd.DataFrame) -> pd.DataFrame:
        """Give the features of tracks, and any labels."""
        tracks = self.multibeam.describer()(tracked)
        return tracks if (labels := self.labels()) is None else attach(tracks, labels)

    def detections(self, log: xr.Dataset, seabed: xr.Dataset | None = None) -> pd.DataFrame:
        """Compute the objects in a fish finder's log, with a person's corrections."""
        if self.speed is not None:  # It stands in where there are no positions.
            log = log.assign(speed=xr.full_like(log["latitude"], self.speed))
        path, least = self.files().get(("detection", "model")), self.detection.least
        model = nets.Detector.pretrained() if path is None else nets.Detector.load(path)
        bottom = self.find_seabed(log) if seabed is None else seabed
        found = computed(model.predict(log, frequency=self.frequency, bottom=bottom, least=least))
        found = found.assign(origin="model").reset_index(drop=True)
        return found if (labels := self.labels()) is None else corrected(found, labels, log)

    def fitted(self, survey: xr.Dataset) -> tuple[Self, list[str]]:
        """Fill in what was left out to suit a survey, and say what was chosen."""
        if is_cube(survey) or is_log(survey):
            return self, []
        survey, said = check(survey), []
        channel = channel_index(survey, self.frequency)
        if self.frequency is None:
            said.append(f"Finding the seabed and schools on {survey['channel'].values[channel]}.")
        speed, cells = self.speed, self.integration.model_dump()
        if speed is None and not is_moving(survey):
            speed = NOMINAL_SPEED
            said.append(f"No movement is recorded, so lengths use a nominal speed of {speed} m/s.")
        if not (cells["metres"] or cells["seconds"] or cells["pings"]):
            if speed == self.speed:
                cells["metres"] = 500.0
            else:
                hours = np.ptp(survey["ping_time"].values) / np.timedelta64(1, "h")
                cells["seconds"] = 60.0 if hours < 3 else 600.0 if hours < 72 else 3600.0
                said.append(f"Integrating by time, in intervals of {cells['seconds']:.0f} s.")
        cells["layer"] = cells["layer"] or (10.0 if depth_extent(survey)[1] > 30 else 1.0)
        if _is_averaged(survey):
            said.append("These are averages of many pings, so only background noise is removed.")
        review = {"enabled": self.review.enabled and not _is_averaged(survey)}
        return self.replace(
            frequency=channel_key(survey, channel), speed=speed, integration=cells, review=review
        ), said

    def labels(self) -> Labels | None:
        """Open the labels, if it names any."""
        path = self.files().get(("classes", "labels"))
        return None if path is None else Labels.of(path)

    def prepare(self, survey: xr.Dataset) -> xr.Dataset:
        """Measure depths from the detected surface, if it asks for that and they are not yet."""
        if not self.seabed.depths_from_surface or "below_surface()" in notes(survey, "history"):
            return survey
        return echogram.below_surface(
            survey, self.replace(classes={"labels": None}).find_seabed(survey)["seabed_range"]
        )

    def clean(self, survey: xr.Dataset) -> xr.Dataset:
        """Apply the noise filters that the survey has not been through, and a person's bad data."""
        if "intensity" in survey:  # A fish finder's, as the viewer has it.
            return survey
        done = {line.partition("(")[0] for line in notes(survey, "history")}
        for name in _FILTERS[3 * _is_averaged(survey) :]:
            if (step := getattr(self, name)).enabled and f"remove_{name}" not in done:
                survey = getattr(echogram, f"remove_{name}")(survey, **step.arguments())
        if (labels := self.labels()) is None:
            return survey
        return echogram.exclude_bad_data(survey, labels.regions().query("origin == 'person'"))

    def _seabed_levels(self, survey: xr.Dataset) -> dict[str, Any]:
        """Averaging pings smears the seabed over many depths, and weakens it by 10 dB or more."""
        threshold = self.seabed.threshold - 10 * _is_averaged(survey)
        return self.seabed.arguments() | {"threshold": threshold}

    def find_seabed(self, survey: xr.Dataset) -> xr.Dataset:
        """Find the seabed, and lay over it any given line and then any redrawn stretches."""
        survey = survey.drop_vars("Sv", errors="ignore") if "intensity" in survey else survey
        if self.seabed.enabled:
            seabed = echogram.find_seabed(
                survey, frequency=self.frequency, **self._seabed_levels(survey)
            )
        else:
            nothing = xr.full_like(survey["ping_time"], np.nan, float)
            seabed = xr.Dataset(
                dict.fromkeys(["seabed_range", "seabed_depth", "confidence"], nothing)
            )
        labels, depth = self.labels(), seabed["seabed_depth"]
        if not (self.seabed.line or (labels and labels.line_edits())):
            return seabed
        if self.seabed.line:
            given = on_pings(survey, read_line(self.seabed.line))
            if is_lazy(survey) and given.isnull().all():  # A view in memory may lie beside it.
                raise InputError(f"{self.seabed.line} has no depth at these pings. Check it.")
            depth = given.reset_coords(drop=True).fillna(depth).rename("seabed_depth")
        depth = edited_line(depth, labels) if labels else depth
        ranges = range_at(survey, depth).isel(
            channel=channel_index(survey, self.frequency), drop=True, missing_dims="ignore"
        )
        return seabed.assign(seabed_depth=depth, seabed_range=ranges)

    def limit(self, survey: xr.Dataset, raw: xr.Dataset, seabed: xr.Dataset) -> xr.Dataset:
        """Limit a cleaned survey to the water between the raw one's ring-down and seabed."""
        if "intensity" in survey:
            return survey
        near = echogram.find_ringdown(raw) if self.limits.near is None else self.limits.near
        survey = echogram.limit(survey, near=near, far=self.limits.far)
        labels = self.labels()
        edits = labels.line_edits() if labels else []
        if not (self.seabed.enabled or edits or self.seabed.line):
            return survey
        # Where a person has drawn or given the line, it holds for every channel.
        edits += [read_line(self.seabed.line)] if self.seabed.line else []
        trusted = [tuple(np.sort(edit["ping_time"].values)[[0, -1]]) for edit in edits]
        line = seabed_by_channel(raw, seabed["seabed_depth"], trusted, **self._seabed_levels(raw))
        return echogram.limit(survey, far=line - self.seabed.offset)

    def water(self, survey: xr.Dataset) -> xr.Dataset:
        """Clean a survey, and limit it to the water between the ring-down and the seabed."""
        survey = self.prepare(survey)
        return self.limit(self.clean(survey), survey, self.find_seabed(survey))

    def with_cut(self, survey: xr.Dataset) -> tuple[Self, list[str]]:
        """Suggest the separation's threshold, if it is "auto", which takes a pass; and say why."""
        if self.separation.threshold != "auto":
            return self, []
        water = self.thresholded(self.water(survey))

        def suggested(channels: Any) -> echogram.Cut:
            curves = echogram.threshold_response(water, frequency=self.frequency, channels=channels)
            return echogram.suggest_cut(curves)

        channels, said = self.separation.channels, []
        if (cut := suggested(channels)).channels and not channels:
            said, channels, cut = [str(cut)], cut.channels, suggested(cut.channels)
        choice = {"threshold": cut.threshold, "channels": channels}
        return self.replace(separation=choice), [*said, str(cut)]

    def find_schools(self, water: xr.Dataset) -> Table:
        """Find schools in cleaned and limited water."""
        settings = {"frequency": self.frequency, "speed": self.speed, **self.schools.arguments()}
        if (step := self.multifrequency_mask).enabled:
            water = echogram.keep(water, echogram.multifrequency_mask(water, **step.arguments()))
        schools = echogram.find_schools(water, **settings)
        return echogram.in_daylight(schools) if self.schools.daylight else schools

    def _model(self, schools: Table) -> Any:
        from ..learn import Classifier

        if (path := self.files().get(("classes", "model"))) is not None:
            return Classifier.load(path)
        if not self.classes.features:
            return None
        table = classing.training_rows(schools, self.labels(), self.classes)
        return Classifier(self.classes.kind).fit(table[list(self.classes.features)], table["label"])

    def thresholded(self, water: xr.Dataset) -> xr.Dataset:
        """Empty the samples under the integration's threshold, if it has one."""
        least = self.integration.threshold
        return water if least is None else echogram.keep(water, water["Sv"] >= least)

    def cell_size(self) -> dict[str, Any]:
        """Give a `fitted` recipe's arguments for `integrate`."""
        grid = self.integration
        interval: Any = grid.metres or pd.Timedelta(seconds=grid.seconds or 0)
        interval = echogram.PingCount(grid.pings) if grid.pings else interval
        return {"interval": interval, "layer": grid.layer, "speed": self.speed}

    def apply(self, survey: xr.Dataset) -> Analysis:
        """Clean a survey, find its seabed and schools, classify them, and integrate it.

        It is lazy, except that a recipe with features and no model first finds the labelled
        schools and trains on them, and an "auto" separation first seeks its threshold.
        """
        announce(self)
        recipe = self.fitted(survey)[0].with_cut(survey)[0]
        survey = recipe.prepare(check(survey))
        seabed, grid = recipe.find_seabed(survey), recipe.integration
        water = recipe.limit(recipe.clean(survey), survey, seabed)
        settings = recipe.cell_size()
        counted, schools, classes = recipe.thresholded(water), None, None
        if recipe.schools.enabled:
            schools = recipe.find_schools(water)
        if schools is not None and (recipe.classes.labels or recipe.classes.model):
            model = recipe._model(schools)
            schools, layers, names = classing.classified(schools, recipe.labels(), model)
            classes = echogram.nasc_by_class(
                counted, layers, column="class", classes=names, **settings
            )
        cells = echogram.integrate(counted, **settings)
        if grid.dead_zone:
            hidden = echogram.dead_zone(counted, seabed["seabed_range"], **settings)
            cells["NASC_dead_zone"] = hidden.variable
        if recipe.separation.threshold is not None:
            parts = echogram.separate(counted, **dict(recipe.separation))
            for name, part in zip(("weak", "strong"), parts, strict=True):
                cells[f"NASC_{name}"] = echogram.integrate(part, **settings)["NASC"].variable
        return Analysis(seabed, water, schools, cells, classes)
