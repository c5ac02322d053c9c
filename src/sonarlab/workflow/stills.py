"""Inside the kernel of a report: widgets and plots as pictures, and a record of what was used."""

from datetime import UTC, datetime
from html import escape
from typing import Any

import holoviews as hv
import ipywidgets as w
import pandas as pd
import xarray as xr
from IPython.display import HTML, display
from tqdm.notebook import TqdmHBox

from ..recipe import Recipe
from ..widgets.base import Widget
from .job import versions
from .page import bokeh_script, figure, listed, paragraphs

_MOST_INPUTS = 200
_shown: list[tuple[Widget, Recipe]] = []


def _text(value: Any) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:.4g}"
        case tuple():
            return " to ".join(map(_text, value))
    return str(value)


def _state(control: Any) -> str:
    """Give what a control is set to, or what it says; buttons say nothing."""
    if isinstance(control, TqdmHBox) or getattr(control.layout, "display", None) == "none":
        return ""
    if isinstance(control, w.Box):
        return "".join(map(_state, control.children))
    if isinstance(control, w.HTML):
        return f"<div>{control.value}</div>"
    if not (getattr(control, "description", "") and hasattr(control, "value")):
        return ""
    value = escape(_text(getattr(control, "label", control.value)))
    return f"<span class='setting'>{escape(control.description)}: <b>{value}</b></span> "


def _show(widget: Widget) -> None:
    """Show a widget as it stands: where its settings came from, what they are, and its plots."""
    _shown.append((widget, widget.recipe))
    controls, plots = widget.parts()
    parts = [paragraphs([widget.origin]), _state(controls), *map(figure, plots)]
    display(HTML(f"<div class='widget'>{''.join(parts)}</div>"))


def begin(shell: Any) -> HTML:
    """Make a kernel show widgets and plots as HTML that needs neither it nor a network."""
    formatter = shell.display_formatter.ipython_display_formatter
    formatter.for_type(Widget, _show)
    formatter.for_type(w.DOMWidget, lambda control: display(HTML(_state(control))))
    formatter.for_type(hv.core.Dimensioned, lambda plot: display(HTML(figure(plot))))
    return HTML(bokeh_script())


def _inputs(things: list[Any]) -> list[str]:
    data = [each for each in things if isinstance(each, xr.Dataset | pd.DataFrame)]
    named = (each.attrs.get("sources") or each.attrs.get("instrument", "") for each in data)
    lines = list(dict.fromkeys(line for each in named for line in str(each).splitlines()))
    rest = len(lines) - _MOST_INPUTS
    return lines[:_MOST_INPUTS] + [f"{rest:,} more"] * (rest > 0)


def end(namespace: dict[str, Any], notebook: str, parameters: dict[str, Any]) -> HTML:
    """List the inputs, recipes and versions of a notebook that has run."""
    things = {name: each for name, each in namespace.items() if not name.startswith("_")}
    held = [getattr(each, name, 0) for each, _ in _shown for name in ("survey", "cube", "points")]
    recipes = {name: each for name, each in things.items() if isinstance(each, Recipe)}
    for number, (widget, recipe) in enumerate(_shown, 1):
        recipes[f"widget {number} ({type(widget).__name__})"] = recipe
    files = [str(file) for each in recipes.values() for file in each.files().values()]
    facts = {
        "Notebook": [f"{notebook}, run on {datetime.now(UTC):%F %H:%M} UTC"],
        "Parameters": [f"{name} = {value!r}" for name, value in parameters.items()],
        "Inputs": [*_inputs([*things.values(), *held]), *dict.fromkeys(files)],
        "Versions": [versions()],
    }
    parts = [
        f"<details><summary>The recipe of {escape(name)}</summary>"
        f"<pre class='recipe'>{escape(each.to_toml())}</pre></details>"
        for name, each in recipes.items()
    ]
    return HTML(f"<h2>How this report was made</h2>{listed(facts)}{''.join(parts)}")
