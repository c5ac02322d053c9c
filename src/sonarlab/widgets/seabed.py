"""The widget that takes an expert through the doubtful stretches of a seabed line."""

import hashlib
import html
from pathlib import Path
from typing import Any

import holoviews as hv
import ipywidgets as w
import numpy as np
import pandas as pd
import xarray as xr
from tqdm.dask import TqdmCallback

from .. import echogram, io, nets
from ..echogram.lines import as_range
from ..echogram.review import stretches
from ..labels import Labels, edited_line
from ..model.echogram import channel_index, check, depth_at
from ..model.errors import InputError
from ..model.files import PathLike
from ..plot import elements
from ..plot.elements import styled
from ..recipe import Recipe
from ..recipe.review import doubts, undecided
from .drawing import Drawing
from .echogram import Echogram
from .parts import button, guarded, own_labels, row

_AROUND = 40  # Pings shown on each side of a stretch, at least.


def _kept(folder: Path, name: str, content: Any, write: Any) -> str:
    """Save something that a recipe must name, under a name that its content decides."""
    stem, suffix = name.split(".")
    path = folder / f"{stem}-{hashlib.sha256(content).hexdigest()[:12]}.{suffix}"
    if not path.exists():
        write(path)
    return str(path)


class SeabedReview(Echogram):
    """Step through the doubtful stretches of a seabed line, those with most NASC at stake first.

    The line is orange and the suggestion green. Accept the one, take the other, or redraw with
    the freehand tool. Every decision is on disk before it shows. Opening takes one pass.

    Parameters
    ----------
    survey : xarray.Dataset
        An echogram, as recorded.
    line : xarray.DataArray or path, optional
        The line to review, or an ``.evl`` file. By default the recipe's, or `find_seabed`'s.
    labels : Labels or path, optional
        By default the recipe's, or else ``labels.db``.
    recipe : Recipe or path, optional
        The settings to start from.

    Attributes
    ----------
    queue : pandas.DataFrame
        The stretches that are left, as `sl.echogram.review_queue` gives.
    position : int
        The row of it that is shown.

    Examples
    --------
    >>> made = sl.simulate.seabed(pings=300, depth=80, wrong=0)
    >>> line = made.true + 5.0 * (np.arange(300) // 10 == 12)
    >>> review = SeabedReview(made.survey, line, folder / "labels.db")
    >>> review.take_suggestion()
    >>> len(review.queue), bool(abs(review.line - made.true).max() < 1)
    (0, True)
    """

    _has_map = False

    def __init__(
        self,
        survey: xr.Dataset,
        line: Any = None,
        labels: Labels | PathLike | None = None,
        *,
        recipe: Any = None,
    ) -> None:
        self.labels, recipe = own_labels(labels, self._start_from(recipe))
        survey = recipe.prepare(check(survey))
        self._channel = channel_index(survey, recipe.frequency)
        if isinstance(line, xr.DataArray | xr.Dataset):
            depth = self._depth(survey, as_range(survey, line, self._channel)).compute()
            line = _kept(
                self.labels.path.parent,
                "seabed.evl",
                depth.values.tobytes(),
                lambda path: io.write_line(depth, path),
            )
        recipe = recipe if line is None else recipe.replace(seabed={"line": str(line)})
        self._said, self.position = w.HTML(), 0
        self._drawing = Drawing(None, guarded(self._said, self.redraw))
        self._assess(survey, recipe)
        super().__init__(survey, seabed=self.line, recipe=recipe)
        self._refresh("")

    @property
    def line(self) -> xr.DataArray:
        """The depths in metres, with every decision, for `sl.io.write_line`."""
        return edited_line(self._depth(self._pings, self._pings["line"]), self.labels)

    def _arguments(self) -> str:
        return "survey"

    def step(self, way: int = 1) -> None:
        """Go to the next stretch without deciding, or with -1 to the last."""
        self.position += way
        self._refresh("")

    def accept(self) -> None:
        """Say that the line is right in this stretch."""
        self.redraw(self.line[self._stretch()], "Accepted.")

    def take_suggestion(self) -> None:
        """Replace the line in this stretch by the green one."""
        self.redraw(self._suggested(), "Took the suggestion.")

    def redraw(self, depth: xr.DataArray, said: str = "Redrawn.") -> None:
        """Replace any stretch of the line by depths on `ping_time`."""
        pings = slice(
            *self.survey.indexes["ping_time"].slice_locs(*depth["ping_time"].values[[0, -1]])
        )
        before = self._nasc(pings, self.line)
        self.labels.edit_line(depth.reset_coords(drop=True))
        self._drawing.clear()
        self._refresh(
            f"{said} NASC there was {before:,.1f}, and is {self._nasc(pings, self.line):,.1f}."
        )

    def undo(self) -> None:
        """Take back your last decision."""
        action = self.labels.undo()
        self._refresh(f"Undid: {action}." if action else "There is nothing more.")

    def retrain(self, steps: int = 150) -> None:
        """Fine-tune the reviewer on the decisions, save it beside the labels, and requeue."""
        is_decided = ~undecided(self.survey["ping_time"].values, self.labels)
        marks = echogram.corrections(
            self.survey, self._pings["line"], self.line, frequency=self._recipe.frequency
        )
        marks["wrong"] = marks["wrong"].where(is_decided)
        model = nets.SeabedReviewer.pretrained().fit(
            nets.Examples(self.survey, marks, self._recipe.frequency), steps=steps
        )
        content = self.line.values.tobytes() + is_decided.tobytes() + str(steps).encode()
        self._recipe = self._recipe.replace(
            review={"model": _kept(self.labels.path.parent, "reviewer.npz", content, model.save)}
        )
        self._assess(self.survey, self._recipe)
        self.position = 0
        self._refresh(f"Retrained on {is_decided.sum():,} pings.")

    def _depth(self, survey: xr.Dataset, ranges: xr.DataArray) -> xr.DataArray:
        return depth_at(survey, ranges).isel(
            channel=self._channel, drop=True, missing_dims="ignore"
        )

    def _assess(self, survey: xr.Dataset, recipe: Recipe) -> None:
        unedited = recipe.replace(classes={"labels": None})
        with TqdmCallback(desc="Reviewing", delay=2, leave=False):
            found = doubts(survey, unedited.find_seabed(survey)["seabed_range"], unedited)
            self._pings = found.assign(survey[["transducer_depth", "depth_per_range"]]).compute()

    def _stretch(self) -> slice:
        """Give the pings of the stretch, and one on each side, as a line needs two."""
        if self.queue.empty:
            raise InputError("No stretch is left. You can still redraw the line anywhere.")
        own = self.queue.iloc[self.position]
        return slice(max(own["first_ping"] - 1, 0), own["last_ping"] + 2)

    def _suggested(self) -> xr.DataArray:
        """Give `find_seabed`'s line if that is another; or else bridge the stretch."""
        pings, line = self._stretch(), self.line
        own, found = line[pings], self._depth(self._pings, self._pings["found"])[pings]
        ends = pd.Series(own.values).where(np.isin(np.arange(own.size), [0, own.size - 1]))
        bridge = own.copy(data=ends.interpolate(limit_direction="both").to_numpy())
        return found.fillna(bridge) if abs(found - own).max() > 1 else bridge

    def _nasc(self, pings: slice, line: xr.DataArray) -> float:
        survey, frequency = self.survey.isel(ping_time=pings), self._recipe.frequency
        if not survey.sizes["ping_time"]:
            raise InputError("That stretch holds no ping. Draw it over the echogram.")
        near = self._recipe.limits.near or echogram.find_ringdown(survey)
        far = as_range(survey, line, self._channel)
        return float(
            echogram.nasc_between(
                survey, near, far - self._recipe.seabed.offset, frequency=frequency
            ).mean()
        )

    def _refresh(self, text: str) -> None:
        time, pings = self.survey["ping_time"].values, self._pings
        self.queue = stretches(
            time, pings["doubt"].values * undecided(time, self.labels), pings["stake"].values
        )
        self.position = int(np.clip(self.position, 0, max(len(self.queue) - 1, 0)))
        self._frames.seabed = line = self.line
        self._frames.forget()
        if self.queue.empty:
            self._said.value = html.escape(f"{text} No doubtful stretch is left.")
            return self._update()
        own, suggested = self._stretch(), self._suggested()
        now, then = (self._nasc(own, each) for each in (line, suggested))
        self._said.value = html.escape(
            f"{text} Stretch {self.position + 1} of {len(self.queue):,}, "
            f"doubt {self.queue['doubt'][self.position]:.2f}: "
            f"NASC is {now:,.1f} m²/nmi², and with the suggestion {then:,.1f}."
        )
        side = max(_AROUND, own.stop - own.start)
        around = slice(max(own.start - side, 0), own.stop + side)
        depths = np.r_[line[around], suggested]
        return self.zoom(
            time=tuple(time[around][[0, -1]]),
            depth=(max(np.nanmin(depths) - 15, 0), np.nanmax(depths) + 15),
        )

    def _layers(self, image: hv.DynamicMap) -> list[Any]:
        def suggestion() -> hv.Curve:
            own = self._pings["line"][:0] if self.queue.empty else self._suggested()
            return styled(
                elements.line(own["ping_time"].values, own.values), color="#00e676", line_width=3
            )

        return [self._live(suggestion), *super()._layers(image), *self._drawing.layers()]

    def _plots(self) -> tuple[Any, ...]:
        return (self._echogram(),)

    def _rows(self) -> list[Any]:
        actions = {
            "Accept": self.accept,
            "Take the suggestion": self.take_suggestion,
            "Skip": self.step,
        }
        actions |= {"Back": lambda: self.step(-1), "Undo": self.undo, "Retrain": self.retrain}
        buttons = [button(text, guarded(self._said, action)) for text, action in actions.items()]
        return [*super()._rows(), row(buttons), self._said]
