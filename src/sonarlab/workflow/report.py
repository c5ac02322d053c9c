"""The report of a run: a notebook that draws from the output folder, never from the survey."""

import itertools
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd
import xarray as xr
from IPython.display import HTML

from .. import io
from ..echogram import mean_nasc
from ..echogram.separator import deciding_channels
from ..model.echogram import channel_index, channel_labels
from ..model.files import PathLike
from ..model.time import milliseconds, pauses
from ..plot import elements, nasc_along_track, nasc_by_class, nasc_by_depth, track_map
from ..plot.pictures import NO_MAP
from .page import figure, paragraphs, tabulated
from .sections import RunReport, common_cells, map_section, scores_of

FIGURES = "report.nc"


_MOST_OUTLINES, _MOST_LINES, _LISTED = 2000, 200, 15


class Report(RunReport):
    """The parts of a run's report, as HTML that needs no network.

    Parameters
    ----------
    folder : path
        The output of `run`.

    Examples
    --------
    >>> out = sl.workflow.run(sl.simulate.survey(pings=100), folder / "results", report=False)
    >>> Report(out).cells.sizes["channel"]
    3
    """

    CELLS = common_cells(
        "Echosounder",
        (
            "## Echograms\n\nPings are side by side, with a dotted line at each pause. The seabed "
            "is orange and schools are pink. White is weak or empty water. Grey is no data, or "
            "lies outside the water that was integrated.",
            "echograms",
        ),
        ("", "review"),
        ("## Track", "track"),
        (
            "## NASC\n\nAll the water between the ring-down and the seabed, schools or not.",
            "nasc",
        ),
        ("", "parts"),
        ("", "maps"),
        ("## Schools", "schools"),
        ("", "classes"),
    )

    def __init__(self, folder: PathLike) -> None:
        super().__init__(folder)
        self.cells = xr.load_dataset(self.folder / "cells.nc", engine="netcdf4")
        self._figures = xr.load_dataset(self.folder / FIGURES, engine="netcdf4")
        self._seabed = io.read_line(self.folder / "seabed.evl")
        self._regions = io.read_regions(self.folder / "schools.evr")
        self._schools = pd.read_csv(self.folder / "schools.csv")
        self._main = channel_index(self.cells, self.recipe.frequency)
        self._labels = channel_labels(self.cells)

    def _findings(self) -> dict[str, list[str]]:
        found = self._seabed.notnull()
        text = f"found in {found.mean():.0%} of pings"
        if found.any():
            text += f", from {self._seabed.min():.1f} to {self._seabed.max():.1f} m deep"
        return {"Seabed": [text]}

    def _echogram(self, pixels: xr.DataArray, title: str, overlays: list[Any]) -> str:
        pings, view = pixels["ping"].values, self.recipe.view
        width = pings[1] if pings.size > 1 else 1
        # An image needs two columns to know its width.
        pixels = (
            pixels if pings.size > 1 else pixels.isel(ping=[0, 0]).assign_coords(ping=[-0.25, 0.25])
        )
        pixels = pixels.assign_coords(ping=pixels["ping"] + (width - 1) / 2)
        time = self._seabed.indexes["ping_time"]
        ticks = np.unique(np.linspace(0, time.size - 1, 7).astype(int))
        clock = "%H:%M:%S" if time[-1] - time[0] < pd.Timedelta("1D") else "%d %b %H:%M"
        plot = hv.Overlay([elements.image(pixels, view.colours, view.colour_limits), *overlays])
        axis = {
            "xticks": [(int(ping), time[ping].strftime(clock)) for ping in ticks],
            "xlabel": "Time (UTC)",
        }
        return figure(elements.styled(plot, title=title, responsive=True, height=330, **axis))

    def echograms(self) -> HTML:
        """Draw the main channel as recorded, and every channel as it was integrated."""
        time = self._seabed["ping_time"].values
        pings, breaks = np.arange(time.size, dtype=float), pauses(time)
        step = -(-time.size // 4000)
        line = elements.line(
            pings[::step], self._seabed.values[::step], breaks[breaks < pings[::step][-1]] // step
        )
        gaps = elements.styled(
            hv.VLines(breaks[:_MOST_LINES] - 0.5), color="black", line_dash="dotted", line_width=1
        )
        regions = self._largest()
        outlines = elements.outlines(
            regions["outline"], lambda x: np.interp(x, milliseconds(time), pings)
        )
        label, after = self._labels[self._main], self._figures["after"]
        parts = [
            self._echogram(
                self._figures["before"], f"{label} kHz, before: as recorded", [gaps, line]
            ),
            self._echogram(
                after[self._main], f"{label} kHz, after: as integrated", [gaps, line, outlines]
            ),
        ]
        parts += [
            self._echogram(after[number], f"{other} kHz, after: as integrated", [gaps, line])
            for number, other in enumerate(self._labels)
            if number != self._main
        ]
        return HTML("".join(parts))

    def review(self) -> HTML:
        """List the stretches of the seabed line that most need a look."""
        if "by" not in self._figures.attrs:
            return HTML("")
        queue = pd.read_csv(self.folder / "review.csv")
        text = f"Stretches in doubt, as judged by {self._figures.attrs['by']}: {len(queue):,}."
        table = {
            "Start (UTC)": queue["start_time"].astype(str).str[:19],
            "Pings": queue["last_ping"] - queue["first_ping"] + 1,
            "Doubt": queue["doubt"],
            "Mean NASC at stake (m²/nmi²)": queue["NASC"],
        }
        rows = tabulated(pd.DataFrame(table)[:_LISTED], "{:,.2f}") if len(queue) else ""
        return HTML("<h2>Seabed to review</h2>" + paragraphs([text]) + rows)

    def track(self) -> HTML:
        """Map the track with its NASC, or say why there is no map."""
        if not self._figures.sizes["ping_time"]:
            return HTML(paragraphs([NO_MAP]))
        caption = (
            f"The area of each circle is an interval's NASC at {self._labels[self._main]} kHz."
        )
        plot = track_map(self._figures, self.cells, frequency=self.recipe.frequency)
        return HTML(paragraphs([caption]) + figure(plot))

    def nasc(self) -> HTML:
        """Give the mean NASC at each frequency, and draw it along the track and by depth."""
        water = self.cells["thickness"] * self.cells["pings"]
        good = (water * self.cells["coverage"]).sum(["interval", "layer"])
        table = {
            "Frequency (kHz)": self._labels,
            "Mean NASC (m²/nmi²)": mean_nasc(self.cells).sum("layer").where(good > 0).values,
            "Water with data (%)": 100 * (good / water.sum(["interval", "layer"])).values,
        }
        if "NASC_dead_zone" in self.cells:
            hidden = mean_nasc(self.cells.assign(NASC=self.cells["NASC_dead_zone"]))
            table["Dead zone, not included (m²/nmi²)"] = hidden.sum("layer").values
        plots = [nasc_along_track(self.cells), nasc_by_depth(self.cells)] if good.any() else []
        return HTML(tabulated(pd.DataFrame(table)) + "".join(map(figure, plots)))

    def parts(self) -> HTML:
        """Give the NASC and r(f) of the weak and of the strong scatterers, if they were parted."""
        if "NASC_weak" not in self.cells:
            return HTML("")
        names, table = ["weak", "strong"], pd.DataFrame({"Frequency (kHz)": self._labels})
        nasc = self.cells[[f"NASC_{name}" for name in names]].to_dataarray("label")
        nasc = nasc.assign_coords(label=names)
        means = mean_nasc(self.cells.assign(NASC=nasc)).sum("layer")
        for name in names:
            mean = means.sel(label=name)
            table[f"{name.capitalize()} NASC (m²/nmi²)"] = mean.values
            table[f"{name.capitalize()} r(f)"] = (mean / mean[self._main]).values
        own = deciding_channels(self.cells, self.recipe.separation.channels)
        deciding = " or ".join(self._labels[c] for c in own) + " kHz"
        text = (
            f"A sample over {self.recipe.separation.threshold:g} dB at {deciding} is strong. "
            "The weak part allows for what the strong hides, so the two may exceed the total."
        )
        plot = nasc_by_class(nasc.isel(channel=self._main), f"{self._labels[self._main]} kHz")
        heading = "<h2>Weak and strong scatterers</h2>"
        return HTML(heading + paragraphs([text]) + tabulated(table, "{:,.2f}") + figure(plot))

    def maps(self) -> HTML:
        """Draw the maps, if the track covers an area."""
        return HTML(map_section(self.folder, self.recipe))

    def schools(self) -> HTML:
        """List the schools with the most backscatter."""
        schools, label = self._schools, self._labels[self._main]
        if schools.empty:
            return HTML(
                paragraphs(
                    [
                        "No schools were found."
                        if self.recipe.schools.enabled
                        else "Schools were not sought."
                    ]
                )
            )
        names = {"region_id": "Region", "start_time": "Start (UTC)", "mean_depth": "Depth (m)"}
        names |= {"length": "Length (m)", "thickness": "Thickness (m)", "area": "Area (m²)"}
        names |= {f"Sv_{each}": f"Sv {each} (dB)" for each in self._labels}
        top = schools.loc[(schools[f"NASC_{label}"] * schools["length"]).nlargest(_LISTED).index]
        top = top.assign(start_time=top["start_time"].str[:19])[list(names)].rename(columns=names)
        text = f"Schools found: {len(schools):,}. Those with the most backscatter:"
        return HTML(paragraphs([text]) + tabulated(top))

    def classes(self) -> HTML:
        """Give the schools and the NASC of each class, and how the model scored."""
        if "NASC_by_class" not in self.cells:
            return HTML("")
        nasc, schools = self.cells["NASC_by_class"], self._schools
        names = nasc["label"].values.tolist()
        mean = mean_nasc(self.cells.assign(NASC=nasc)).sum("layer").transpose("label", "channel")
        table = pd.DataFrame(mean.values, names, [f"NASC at {each} kHz" for each in self._labels])
        titles = {"model": "Model-labelled schools", "person": "Labelled by a person"}
        for origin, title in titles.items():
            own = self._regions["label"][schools["origin"] == origin]
            table.insert(0, title, own.value_counts().reindex(names, fill_value=0))
        table = pd.concat([table, table.sum().to_frame("Total").T.astype(table.dtypes)])
        own = self.cells.isel(channel=self._main)
        parts = ["<h2>Classes</h2>", tabulated(table.reset_index(names="Class"))]
        parts += [
            self._recoloured(names[:-1]),
            figure(nasc_by_class(own["NASC_by_class"], f"{self._labels[self._main]} kHz")),
        ]
        return HTML("".join(parts) + scores_of(self.folder, self.recipe))

    def _recoloured(self, names: list[str]) -> str:
        time, regions = milliseconds(self._seabed["ping_time"].values), self._largest()
        overlays = []
        for name, colour in zip(names, itertools.cycle(elements.SERIES)):
            own = elements.outlines(
                regions["outline"][regions["label"] == name],
                lambda x: np.interp(x, time, np.arange(time.size)),
            )
            overlays.append(elements.styled(own.relabel(name), color=colour, line_width=2))
        return self._echogram(self._figures["after"][self._main], "Schools by class", overlays)

    def _largest(self) -> pd.DataFrame:
        if len(self._regions) <= _MOST_OUTLINES:
            return self._regions
        return self._regions.loc[self._schools["area"].nlargest(_MOST_OUTLINES).index]
