"""Positions: telling degrees from metres, and choosing a projection to measure in."""

import re
from collections.abc import Iterable
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import shapely
from scipy.spatial import KDTree

from .errors import InputError

WGS84 = "EPSG:4326"
METRES = "metres"
"""Stands for a CRS where positions are metres on a grid of the user's own."""

_PAIRS = {
    "degrees": (r"lon|long|longitude|lng|lon m", r"lat|latitude|lat m"),
    METRES: (r"easting|east|utm ?[xe]|x m", r"northing|north|utm ?[yn]|y m"),
    "either": (r"x", r"y"),
}
_UNIT = r"( (m|dd|deg|degrees?|decimal degrees|degrees (east|north)|[en]|wgs ?84))?"


def column_like(columns: Iterable[Any], pattern: str) -> Any:
    """Find the first column whose name, in lower case and without punctuation, matches."""
    plain = {name: " ".join(re.findall(r"[^\W_]+", str(name).lower())) for name in columns}
    return next((name for name, text in plain.items() if re.fullmatch(pattern, text)), None)


def position_columns(columns: Iterable[Any]) -> list[tuple[Any, Any, str]]:
    """List the pairs of columns that hold positions, and what their names say of the unit."""
    pairs = [
        (*(column_like(columns, f"(gps )?({each}){_UNIT}") for each in patterns), unit)
        for unit, patterns in _PAIRS.items()
    ]
    return [pair for pair in pairs if None not in pair]  # type: ignore[misc]


def _could_be_degrees(xy: np.ndarray) -> bool:
    return bool((np.abs(xy) <= [360, 90]).all())


def crs_of(xy: np.ndarray, crs: Any, name: str) -> pyproj.CRS | None:
    """Check positions against their CRS, or else tell it from them. None is plain metres."""
    if isinstance(crs, str) and crs == METRES:
        return None
    if crs is not None:
        try:
            crs = pyproj.CRS(crs)
        except pyproj.exceptions.CRSError:
            raise InputError(f"{crs!r} is no CRS. Give one such as 'EPSG:32631'.") from None
        if crs.is_geographic and not _could_be_degrees(xy):
            raise InputError(
                f"{name} should be in degrees, but reaches {np.abs(xy).max(axis=0)} in longitude "
                "and latitude. If they are swapped, give x= and y=; if metres, give their crs=."
            )
        return crs
    if not _could_be_degrees(xy):
        return None
    # In degrees, neighbours are a small fraction apart, and the origin is far away.
    some = np.unique(xy[:20_000], axis=0)
    apart = np.median(KDTree(some).query(some, 2)[0][:, 1])
    if apart < 0.2 and (np.abs(xy).min(axis=0) > 0.2 * np.ptp(xy, axis=0)).any():
        return pyproj.CRS(WGS84)
    raise InputError(
        f"The positions of {name} could be degrees or metres. "
        f"Say which, with crs={WGS84!r} or crs={METRES!r}."
    )


def located(
    table: pd.DataFrame, name: str, x: Any = None, y: Any = None, crs: Any = None
) -> gpd.GeoDataFrame:
    """Give a table points, from its columns of positions. Rows without a position are left out."""
    pairs = position_columns(table.columns) if x is None and y is None else [(x, y, "either")]
    if crs is not None and (
        crs == METRES or not pyproj.CRS(crs_of(np.zeros((1, 2)), crs, name)).is_geographic
    ):
        pairs = pairs[::-1]
    if not pairs or not {*pairs[0][:2]} <= {*table.columns}:
        raise InputError(
            f"{name} has no longitude and latitude, nor x and y. Its columns are {list(table)}: "
            "name the right ones with x= and y=."
        )
    x, y, unit = pairs[0]
    xy = np.c_[numbers(table[x], name), numbers(table[y], name)]
    crs = WGS84 if crs is None and unit == "degrees" else crs
    known = np.isfinite(xy).all(axis=1) & (xy.any(axis=1) | (unit != "degrees"))
    if not known.any():
        raise InputError(f"There is no map, because {name} has no positions.")
    crs, xy = crs_of(xy[known], crs, name), xy[known]
    table = pd.DataFrame(table[known]).drop(columns=["outline", "vertices"], errors="ignore")
    return gpd.GeoDataFrame(table, geometry=shapely.points(xy), crs=crs).pipe(_marked)


def _marked(table: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    table.attrs["units"] = METRES if table.crs is None else None
    return table


def with_crs(table: gpd.GeoDataFrame, name: str, crs: Any = None) -> gpd.GeoDataFrame:
    """Check the CRS of a table of shapes, or give it one."""
    stated = crs if crs is not None else table.crs or table.attrs.get("units")
    found = crs_of(shapely.get_coordinates(table.geometry.values), stated, name)
    return table.set_crs(found, allow_override=True).pipe(_marked)


def numbers(column: pd.Series, name: str) -> np.ndarray:
    """Give a column as floats, or name the first value that is not a number."""
    values = pd.to_numeric(column, errors="coerce")
    if (wrong := column[values.isna() & column.notna()]).size:
        raise InputError(
            f"{column.name!r} in {name} must be plain numbers, but has {wrong.iloc[0]!r}. "
            "Correct or empty that cell."
        )
    return values.to_numpy(float, na_value=np.nan)


def metric_crs(shapes: gpd.GeoSeries) -> pyproj.CRS | None:
    """Keep a projection that measures true metres; else choose UTM, or if too wide, equal-area."""
    if shapes.crs is None:
        return None
    some = shapes.iloc[:: max(1, len(shapes) // 2000)].to_crs(WGS84)
    east, north = shapely.get_coordinates(some.values).T
    middle = np.angle(np.exp(1j * np.radians(east)).mean(), deg=True), float(north.mean())
    if shapes.crs.is_projected and shapes.crs.axis_info[0].unit_name == "metre":
        factors = pyproj.Proj(shapes.crs).get_factors(*middle)
        if np.allclose([factors.meridional_scale, factors.parallel_scale], 1, atol=0.005):
            return shapes.crs
    if np.abs((east - middle[0] + 180) % 360 - 180).max() < 2 and abs(middle[1]) < 80:
        zone = int((middle[0] + 180) // 6) % 60 + 1
        return pyproj.CRS.from_epsg((32600 if middle[1] >= 0 else 32700) + zone)
    return pyproj.CRS(f"+proj=laea +lon_0={middle[0]:.1f} +lat_0={middle[1]:.1f} +datum=WGS84")


def projected(shapes: gpd.GeoSeries, crs: pyproj.CRS | None) -> np.ndarray:
    """Give shapes in a map's CRS."""
    if (shapes.crs is None) != (crs is None):
        raise InputError(
            "Of the points and the outline, one is on the globe and the other is in metres with "
            "no CRS. Give that one's crs= when you read it."
        )
    if (
        crs is not None
        and shapes.crs.is_geographic
        and not shapes.iloc[:1].geom_type.eq("Point").all()
    ):
        is_plain = np.ptp(shapes.bounds.to_numpy()[:, ::2], axis=1) < 180
        shapes = shapes.mask(is_plain, shapes.segmentize(0.1))  # A parallel curves on the map.
    return np.asarray(shapes if crs is None else shapes.to_crs(crs), object)
