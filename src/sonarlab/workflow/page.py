"""Text, tables and figures as HTML that needs no network. Users' text stays text."""

import json
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any, ClassVar

import holoviews as hv
import pandas as pd
from bokeh.embed import components
from bokeh.models import Toolbar
from bokeh.resources import Resources
from IPython.display import HTML

from ..model.files import PathLike
from ..recipe import FILES, Recipe
from .job import ABOUT

SIMULATED = "<p><b>These data are simulated.</b></p>"
_MOST_LINES = 200


def paragraphs(lines: Iterable[str]) -> str:
    """Give a paragraph for each line."""
    return "".join(f"<p>{escape(line)}</p>" for line in lines)


def tabulated(table: pd.DataFrame, numbers: str = "{:,.1f}") -> str:
    """Give a table without its index."""
    return table.to_html(index=False, border=0, na_rep="", float_format=numbers.format)


def figure(plot: Any) -> str:
    """Give a plot, for a page that has had `bokeh_script`."""
    drawn = hv.render(plot, backend="bokeh")
    for toolbar in drawn.select({"type": Toolbar}):
        toolbar.logo, toolbar.active_scroll = None, None
    drawn.sizing_mode = None if drawn.sizing_mode == "fixed" else drawn.sizing_mode
    script, element = components(drawn)
    return element + script


def bokeh_script() -> str:
    """Give all that figures need in order to draw."""
    return Resources(mode="inline", components=["bokeh"]).render_js()


def listed(facts: Mapping[str, Sequence[str]]) -> str:
    """Give a table of headings and their lines, under a banner if they are of simulated data."""
    rows = [
        f"<tr><th>{escape(name)}</th><td>{'<br>'.join(map(escape, lines))}</td></tr>"
        for name, lines in facts.items()
        if lines
    ]
    names = [facts.get(name) for name in ("Channels", "Instrument", "Files", "Inputs")]
    banner = SIMULATED * ("simulated" in str(names).lower())
    return f"{banner}<table class='facts'>{''.join(rows)}</table>"


def scores_of(folder: Path, recipe: Recipe) -> str:
    """Say what a run's model is, and how it scored."""
    if not (recipe.classes.model or recipe.classes.features):
        return ""
    from ..learn import Classifier

    model = Classifier.load(folder / FILES["classes", "model"])
    about = f"The model is a {model.kind} on {', '.join(model.feature_names_in_)}."
    if model.scores_ is None:
        return paragraphs([about, "It was saved without scores."])
    summary, confusion = (pd.DataFrame(**model.scores_[name]) for name in ("summary", "confusion"))
    tables = tabulated(summary.reset_index(names="Score"), "{:.2f}") + tabulated(
        confusion.reset_index(names="True, then predicted")
    )
    return paragraphs([about, f"Scores: {model.scores_['method']}."]) + tables


class RunReport:
    """The parts that every run's report has."""

    CELLS: ClassVar[list[tuple[str, str]]]

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder)
        self.recipe = Recipe.read(self.folder / "recipe.toml")
        self._about = json.loads((self.folder / ABOUT).read_text())

    def _findings(self) -> dict[str, list[str]]:
        return {}

    def summary(self) -> HTML:
        """Give the facts of the recording, and load Bokeh for the parts that follow."""
        facts = self._about["facts"] | self._findings() | {"Notes": self._about["notes"]}
        return HTML(bokeh_script() + listed(facts | {"Repairs": []}))

    def repairs(self) -> HTML:
        """List what was repaired or assumed in reading the files."""
        lines = self._about["facts"]["Repairs"]
        if (more := len(lines) - _MOST_LINES) > 0:
            lines = [*lines[:_MOST_LINES], f"{more:,} more, which sonarlab info lists"]
        return HTML(f"<ul>{''.join(f'<li>{escape(line)}</li>' for line in lines)}</ul>")

    def settings(self) -> HTML:
        """Give the recipe, and the versions that ran it."""
        recipe = escape((self.folder / "recipe.toml").read_text("utf-8"))
        return HTML(f"<pre class='recipe'>{recipe}</pre>" + paragraphs([self._about["versions"]]))


def common_cells(title: str, *own: tuple[str, str]) -> list[tuple[str, str]]:
    """Give a report's notebook as (markdown, method). No text of the user's goes into it."""
    again = "`sonarlab run INPUT --out FOLDER --recipe recipe.toml` repeats the run."
    end = [("## Repairs", "repairs"), (f"## Settings\n\n{again}", "settings")]
    return [(f"# {title} report", "summary"), *own, *end]
