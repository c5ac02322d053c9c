"""Text, tables and figures as HTML that needs no network. Users' text stays text."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

import holoviews as hv
import pandas as pd
from bokeh.embed import components
from bokeh.resources import Resources


def paragraphs(lines: Iterable[str]) -> str:
    """Give a paragraph for each line."""
    return "".join(f"<p>{escape(line)}</p>" for line in lines)


def tabulated(table: pd.DataFrame, numbers: str = "{:,.1f}") -> str:
    """Give a table without its index."""
    return table.to_html(index=False, border=0, na_rep="", float_format=numbers.format)


def figure(plot: Any) -> str:
    """Give a plot, for a page that has had an `opening`."""
    drawn = hv.render(plot, backend="bokeh")
    drawn.toolbar.logo, drawn.toolbar.active_scroll = None, None
    drawn.sizing_mode = None if drawn.sizing_mode == "fixed" else drawn.sizing_mode
    script, element = components(drawn)
    return element + script


def opening(facts: Mapping[str, Sequence[str]]) -> str:
    """List the facts of a recording, and load Bokeh for the figures that follow."""
    rows = [
        f"<tr><th>{escape(name)}</th><td>{'<br>'.join(map(escape, lines))}</td></tr>"
        for name, lines in facts.items()
        if lines
    ]
    simulated = "simulated" in str([facts.get("Channels"), facts.get("Instrument")]).lower()
    banner = "<p><b>These data are simulated.</b></p>" * simulated
    scripts = Resources(mode="inline", components=["bokeh"]).render_js()
    return f"{scripts}{banner}<table class='facts'>{''.join(rows)}</table>"
