"""Whole pictures of an echogram, a track and cells."""

import itertools
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd
import xarray as xr

from ..echogram.integration import depth_extent, mean_nasc
from ..model.echogram import channel_index, channel_labels
from ..model.errors import InputError
from ..model.lines import as_depth
from ..model.tables import Table
from ..model.time import from_milliseconds, pauses
from ..model.track import sampled_fixes
from . import elements, pixels
from .elements import DEPTH, SERIES, styled
from .views import fits, stand_in

NO_MAP = "There is no map, because this recording has no GPS positions."
LEVELS = (60.0, 240.0)
_NASC = hv.Dimension("NASC", label="NASC (m²/nmi²)")


def time_extent(survey: xr.Dataset) -> tuple[np.datetime64, np.datetime64]:
    """Give the times from the start of the first ping to the end of the last."""
    time = survey["ping_time"].values
    half = np.median(np.diff(time[:100])) // 2 if time.size > 1 else np.timedelta64(500, "ms")
    return time[0] - half, time[-1] + half


def echogram(
    survey: xr.Dataset,
    *,
    frequency: float | str | None = None,
    colours: str = "perceptual",
    colour_limits: tuple[float, float] = (-82.0, -30.0),
    seabed: xr.Dataset | xr.DataArray | None = None,
    schools: Table | None = None,
) -> hv.Overlay:
    """Draw one channel, with depth running down and pings at their true times.

    Parameters
    ----------
    survey : xarray.Dataset
        An echogram. Only the water between its limits is drawn. A long one is drawn from its
        store's overview, or else from a sample of pings, and the title says so.
    frequency : float or str, optional
        The channel, in Hz or by name. By default the nearest to 38 kHz.
    colours : {"perceptual", "EK500"}
        The colour scale.
    colour_limits : (float, float)
        Its ends, in dB re 1 m-1. A fish finder's levels are drawn from 60 to 240.
    seabed : xarray.Dataset or xarray.DataArray, optional
        As `find_seabed` gives, or a line of depth or of range.
    schools : pandas.DataFrame or dask.dataframe.DataFrame, optional
        Any table with an `outline`.

    Returns
    -------
    holoviews.Overlay

    Examples
    --------
    >>> picture = echogram(sl.simulate.survey(pings=50), frequency=120e3)
    >>> picture.Image.I.dimension_values("Sv", flat=False).shape
    (400, 1000)
    """
    survey = pixels.as_levels(survey)
    channel, everything = channel_index(survey, frequency), slice(0, survey.sizes["ping_time"])
    title = f"{channel_labels(survey)[channel]} kHz"
    if fits(survey, everything):
        data = survey.isel(channel=[channel]).compute()
    else:
        stand = stand_in(survey, channel, everything)
        data, title = stand.data, f"{title}, {stand.kind} at 1 ping in {stand.pings:,}"
    drawn = pixels.by_time(
        data, time_extent(survey), (0.0, max(depth_extent(data)[1], 1)), (1000, 400)
    )
    if "intensity" in survey:
        drawn, colour_limits = pixels.to_levels(drawn), LEVELS
    layers = [elements.image(drawn, colours, colour_limits)]
    if seabed is not None:
        depth = as_depth(seabed, survey, channel)
        time = depth["ping_time"].values
        layers.append(elements.line(time, depth.values, pauses(time)))
    if schools is not None:
        layers.append(elements.outlines(np.asarray(schools["outline"]), from_milliseconds))
    return styled(hv.Overlay(layers), responsive=True, height=380, title=title)


def thin_track(survey: xr.Dataset) -> pd.DataFrame:
    """Give up to 5,000 positions by time, with longitudes that do not jump at the dateline."""
    pings, latitude, longitude, _ = sampled_fixes(survey, 5000)
    place = {"latitude": latitude, "longitude": np.unwrap(longitude, period=360)}
    return pd.DataFrame(place, survey["ping_time"].values[pings])


def track_map(
    survey: xr.Dataset, cells: xr.Dataset | None = None, *, frequency: float | str | None = None
) -> hv.Overlay:
    """Draw the track, and the NASC of each interval as the area of a circle.

    Parameters
    ----------
    survey : xarray.Dataset
        An echogram, or anything with `latitude` and `longitude` on `ping_time`.
    cells : xarray.Dataset, optional
        As `integrate` gives.
    frequency : float or str, optional
        The channel of the cells, in Hz or by name. By default the nearest to 38 kHz.

    Returns
    -------
    holoviews.Overlay

    Examples
    --------
    >>> len(track_map(sl.simulate.survey(pings=50)).Curve.I)
    50
    """
    place = thin_track(survey)
    if place.empty:
        raise InputError(NO_MAP)
    east, north = place["longitude"].to_numpy(), place["latitude"].to_numpy()
    layers = [elements.track(east, north)]
    if cells is not None:
        nasc = (
            cells["NASC"]
            .isel(channel=channel_index(cells, frequency))
            .sum("layer", min_count=1)
            .values
        )
        longitude = east.mean() + (cells["longitude"].values - east.mean() + 180) % 360 - 180
        size = 3 + 27 * np.sqrt(nasc / max(np.nanmax(nasc, initial=0), 1e-9))
        data = np.c_[longitude, cells["latitude"].values, nasc, size]
        points = hv.Points(
            data[np.isfinite(data).all(axis=1)], layers[0].dimensions(), [_NASC, "size"]
        )
        tips = [("NASC", "@NASC{0,0.0}")]
        layers.append(styled(points, size="size", color=SERIES[0], alpha=0.45, hover_tooltips=tips))
    return styled(hv.Overlay(layers), **elements.map_frame(east, north, (620, 380)))


def _curves(curves: dict[str, hv.Curve], **options: Any) -> hv.Overlay:
    layers = []
    for (name, curve), colour in zip(curves.items(), itertools.cycle(SERIES)):
        named = curve.relabel(name)
        layers += [
            styled(named, color=colour),
            styled(hv.Scatter(named), color=colour, size=4, tools=["hover"]),
        ]
    frame = {"responsive": True, "height": 300, "show_grid": True, "legend_position": "right"}
    return styled(hv.Overlay(layers), **frame, **options)


def _by_channel(cells: xr.Dataset, make: Any, **options: Any) -> hv.Overlay:
    labels = enumerate(channel_labels(cells))
    return _curves({f"{label} kHz": make(cells.isel(channel=c)) for c, label in labels}, **options)


def _along(nasc: xr.DataArray) -> hv.Curve:
    total = nasc.sum("layer", min_count=1).values
    if "start_distance" not in nasc.coords:
        return hv.Curve((nasc["start_time"].values, total), elements.TIME, _NASC)
    distance = hv.Dimension("distance", label="Distance (km)")
    return hv.Curve((nasc["start_distance"].values / 1e3, total), distance, _NASC)


def nasc_by_class(nasc: xr.DataArray, title: str = "") -> hv.Overlay:
    """Draw each class's NASC along the survey, from one channel of `sl.echogram.nasc_by_class`.

    Examples
    --------
    >>> water = sl.simulate.scene(pings=250).water
    >>> schools = sl.echogram.find_schools(water).assign(label="sprat")
    >>> len(nasc_by_class(sl.echogram.nasc_by_class(water, schools)[0]))
    4
    """
    nasc = nasc.compute()
    curves = {name: _along(nasc.sel(label=name)) for name in nasc["label"].values}
    return _curves(curves, ylim=(0, None), title=title)


def nasc_along_track(cells: xr.Dataset) -> hv.Overlay:
    """Draw the NASC of each interval, over all layers, at every frequency.

    Examples
    --------
    >>> cells = sl.echogram.integrate(sl.simulate.scene(pings=250).water)
    >>> len(nasc_along_track(cells))
    6
    """
    return _by_channel(cells[["NASC"]].compute(), lambda own: _along(own["NASC"]), ylim=(0, None))


def nasc_by_depth(cells: xr.Dataset) -> hv.Overlay:
    """Draw the NASC of each layer, as a mean over intervals weighted by pings.

    Examples
    --------
    >>> cells = sl.echogram.integrate(sl.simulate.scene(pings=250).water)
    >>> len(nasc_by_depth(cells))
    6
    """
    layers = mean_nasc(cells).where((cells["thickness"] > 0).any("interval")).compute()
    mean = layers.dropna("layer", how="all").to_dataset(name="NASC")
    middle = (mean["layer"] + mean["layer_bottom"]).values / 2
    return _by_channel(
        mean,
        lambda own: hv.Curve((middle, own["NASC"].values), DEPTH, _NASC),
        invert_axes=True,
        invert_yaxis=True,
    )
