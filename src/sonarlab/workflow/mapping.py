"""The maps of a run: making them, and their part of the report."""

from collections.abc import Mapping
from html import escape
from pathlib import Path
from typing import Any

import xarray as xr

from ..io import read_outline
from ..model.errors import InputError
from ..recipe import Recipe
from .page import figure, paragraphs

_MAPS = "maps.nc"


def write_maps(points: Mapping[str, Any], recipe: Recipe, folder: Path) -> list[str]:
    """Map each named column of its points, if they cover an area; say why any is missing."""
    if not points:
        return []
    from .. import maps
    from ..maps.grids import gridded
    from ..maps.points import Samples
    from ..maps.search import covers_area

    settings, made, said = recipe.maps, {}, []
    for name, own in points.items():
        try:
            samples = Samples.of(own, name, settings.outline).outside(settings.excluded)
            if not covers_area(samples.xy):
                raise InputError("The track covers no area.")
            made[name] = gridded(samples, settings.interpolator(), settings.cell, None, None)[0]
            maps.write(made[name], folder / f"{name.lower()}.tif")
        except InputError as error:  # The rest of a long run is still worth having.
            said.append(f"There is no map of {name}. {error}")
    if made:
        xr.DataTree.from_dict(made).to_netcdf(folder / _MAPS, engine="netcdf4")
    return said


def map_section(folder: Path, recipe: Recipe, captions: Mapping[str, str] = {}) -> str:
    """Give each map in a run's folder beside its standard error, as HTML."""
    if not (folder / _MAPS).exists():
        return ""
    from ..maps import volume
    from ..maps.grids import ERROR
    from ..plot import map_of

    outline, parts = recipe.maps.outline and read_outline(recipe.maps.outline), ["<h2>Maps</h2>"]
    for name, node in xr.load_datatree(
        folder / _MAPS, engine="netcdf4", decode_coords="all"
    ).children.items():
        grid = node.to_dataset()
        text = (
            f"{captions.get(name, '')} Cells of {grid.attrs['cell']:g} m, by {recipe.maps.method}."
        )
        if name == "depth" and grid.attrs.get("share_mapped", 0) >= 0.99:
            text += f" The volume is {volume(grid):,.0f} m³."
        pair = (
            figure(map_of(grid, layer, outline=outline, size=(330, 300))) for layer in (name, ERROR)
        )
        parts += [f"<h3>{escape(name[0].upper() + name[1:])}</h3>", paragraphs([text])]
        parts.append(f"<div style='display:flex;flex-wrap:wrap'>{''.join(pair)}</div>")
    return "".join(parts)
