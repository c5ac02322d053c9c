"""What the echogram viewer shows of one stretch of time and depth."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import dask.dataframe as dd
import numpy as np
import xarray as xr

from ..echogram import integrate, mean_nasc
from ..model.echogram import GEOMETRY, channel_index
from ..model.lines import on_pings
from ..model.outlines import overlapping
from ..model.tables import Table, partition_spans, spans_between
from ..model.time import milliseconds, nanoseconds, pauses
from ..plot import pixels
from ..plot.views import every_ping, fits, stand_in
from ..recipe import Recipe

HALO = 300  # Pings beyond the view that the filters and the seabed finder look at.
_MOST_OUTLINES = 3000


@dataclass(frozen=True)
class _Loaded:
    """A stretch of one channel in memory. `water` is None unless it has every ping."""

    key: Any
    pings: slice
    shown: xr.Dataset
    water: xr.Dataset | None = None
    seabed: xr.DataArray | None = None
    outlines: np.ndarray | None = None
    note: str = ""


@dataclass(frozen=True)
class Frame:
    """The pixels of a view, what is drawn over them, and its statistics."""

    pixels: xr.DataArray
    seabed: tuple[np.ndarray, np.ndarray, np.ndarray]
    outlines: np.ndarray
    histogram: np.ndarray
    nasc: float | None
    pings: int
    note: str


class Frames:
    """Makes frames of a survey, and reads again only when the view leaves what it has."""

    def __init__(
        self,
        survey: xr.Dataset,
        seabed: xr.DataArray | None,
        schools: Table | Callable[[slice], Any] | None,
    ) -> None:
        self.survey, self.seabed, self.schools = survey, seabed, schools
        self.time = survey["ping_time"].values
        self.breaks = pauses(self.time)
        self._loaded: _Loaded | None = None

    def forget(self) -> None:
        """Read again for the next frame."""
        self._loaded = None

    def _given_outlines(self, pings: slice, is_whole: bool) -> np.ndarray | None:
        table, ends = self.schools, self.time[[pings.start, pings.stop - 1]]
        if callable(table):
            table = table(pings) if is_whole else None
        elif isinstance(table, dd.DataFrame):
            near = spans_between(partition_spans(table), *nanoseconds(ends))
            table = table.partitions[near].compute() if is_whole and near else None
        if table is None:
            return None
        outlines = np.asarray(table["outline"], object)
        return outlines[overlapping(outlines, *milliseconds(ends))]

    def _every_ping(self, key: Any, pings: slice, recipe: Recipe) -> _Loaded:
        view, survey = recipe.view, self.survey
        finds = (view.seabed or view.schools) and self.seabed is None
        halo = HALO * bool(finds or view.cleaned or view.schools)
        wide = slice(max(pings.start - halo, 0), min(pings.stop + halo, self.time.size))
        own, main = (channel_index(survey, f) for f in (view.frequency, recipe.frequency))
        channels = sorted({own, main} if view.seabed or view.schools else {own})
        raw = every_ping(survey, channels, wide)
        shown = recipe.clean(raw) if view.cleaned else raw
        water, line, outlines = shown, None, None
        if view.seabed or view.schools:
            seabed = recipe.find_seabed(raw) if self.seabed is None else self._given_seabed(raw)
            limited = recipe.limit(shown, raw, seabed)
            water, line = (limited, seabed["seabed_depth"]) if view.seabed else (water, None)
        if view.schools and self.schools is None and "intensity" not in raw:
            clean = limited if view.cleaned else recipe.limit(recipe.clean(raw), raw, seabed)
            outlines = np.asarray(_schools(recipe, clean)["outline"], object)
        elif view.schools:
            outlines = self._given_outlines(wide, True)
        pick = {"channel": slice(at := channels.index(own), at + 1)}  # A list would copy it.
        return _Loaded(key, wide, _unlimited(shown.isel(pick)), water.isel(pick), line, outlines)

    def _given_seabed(self, raw: xr.Dataset) -> xr.Dataset:
        return on_pings(raw, self.seabed).compute().to_dataset(name="seabed_depth")

    def _some_pings(self, key: Any, pings: slice, recipe: Recipe) -> _Loaded:
        stand = stand_in(self.survey, channel_index(self.survey, recipe.view.frequency), pings)
        what = (
            "Overview: means of {:,} pings"
            if stand.kind == "overview"
            else "PREVIEW: 1 ping in {:,}"
        )
        loaded = _Loaded(key, pings, stand.data, note=what.format(stand.pings))
        if recipe.view.seabed and self.seabed is not None and not self.seabed.chunks:
            loaded = replace(loaded, seabed=on_pings(stand.data, self.seabed))
        return (
            replace(loaded, outlines=self._given_outlines(pings, False))
            if recipe.view.schools
            else loaded
        )

    def _load(self, pings: slice, recipe: Recipe) -> _Loaded:
        view, old = recipe.view, self._loaded
        key = (view.frequency, view.cleaned, view.seabed, view.schools)
        if old is not None and old.key == key:
            inside = old.pings.start <= pings.start and pings.stop <= old.pings.stop
            if old.pings == pings or (inside and old.water is not None):
                return old
        read = self._every_ping if fits(self.survey, pings) else self._some_pings
        self._loaded = read(key, pings, recipe)
        return self._loaded

    def frame(
        self,
        recipe: Recipe,
        times: tuple[np.datetime64, np.datetime64],
        depths: tuple[float, float],
        size: tuple[int, int],
    ) -> Frame:
        """Make the frame of a view, `size` pixels wide and tall."""
        first, stop = np.searchsorted(self.time, np.array(times)).tolist()
        loaded = self._load(
            slice(max(min(first, self.time.size) - 1, 0), min(stop + 1, self.time.size)), recipe
        )
        time = loaded.shown["ping_time"].values
        inside = slice(*np.searchsorted(time, np.array(times)))
        near = slice(max(inside.start - 1, 0), inside.stop + 1)
        # A row that stands for many pings must not be stretched across a pause among them.
        legs = np.searchsorted(self.time[self.breaks], time[near], "right")
        breaks = np.flatnonzero(np.diff(legs)) + 1
        picture = pixels.by_time(
            recipe.thresholded(loaded.shown.isel(ping_time=near)), times, depths, size, breaks
        )
        water = (loaded.shown if loaded.water is None else loaded.water).isel(ping_time=inside)
        water, nasc = pixels.within_depths(water, depths), None
        if loaded.water is not None and stop > first:
            nasc = None if "intensity" in self.survey else _nasc(recipe, water)
        line = np.full(time.size, np.nan) if loaded.seabed is None else loaded.seabed.values
        outlines = np.empty(0, object) if loaded.outlines is None else loaded.outlines
        counts = pixels.histogram(water)
        return Frame(
            picture,
            (time[near], line[near], breaks),
            outlines[:_MOST_OUTLINES],
            counts,
            nasc,
            stop - first,
            loaded.note,
        )


def _nasc(recipe: Recipe, water: xr.Dataset) -> float:
    """Average the recipe's own cells, as a run does: no data takes the mean of its cell."""
    size = recipe.replace(frequency=None).fitted(water)[0].cell_size()
    cells = integrate(recipe.thresholded(water), **size)
    return mean_nasc(cells).sum().item() if cells["NASC"].count() else np.nan


def _unlimited(survey: xr.Dataset) -> xr.Dataset:
    """Open the limits, so that the seabed and the ring-down are drawn too."""
    near = xr.zeros_like(survey["ping_time"], float).variable
    return survey.assign(dict(zip(GEOMETRY[2:], (near, near + 1e6), strict=True)))


def _schools(recipe: Recipe, water: xr.Dataset) -> Any:
    """Find schools in a view, in which a ship that otherwise moves may be stopped."""
    return recipe.fitted(water)[0].find_schools(water)
