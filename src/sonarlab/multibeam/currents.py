"""Currents, joined to tracks by time."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from ..io import read_table
from ..model.errors import InputError
from ..model.places import column_like, numbers
from ..model.time import SECOND, nanoseconds

_REACH = 1800 * SECOND  # A record further off than this says nothing.


def _times(column: pd.Series, name: str) -> np.ndarray:
    """Read times in any one layout, unless day and month could be either way round."""
    readings = []
    for order in ({"format": "ISO8601"}, {"dayfirst": False}, {"dayfirst": True}):
        with warnings.catch_warnings(action="ignore"):
            read = pd.to_datetime(column, utc=True, errors="coerce", **order)
        if read.notna().all() and column.dtype.kind not in "if":
            readings.append(nanoseconds(read.dt.tz_localize(None).to_numpy()))
            if "format" in order:
                break
    if not readings or not np.array_equal(readings[0], readings[-1]):
        raise InputError(
            f"The times in {name}, such as {column.iloc[0]!r}, are unreadable or could be day or "
            "month first. Write them as 2024-06-01 08:00, in UTC."
        )
    return readings[0]


class Currents:
    """A record of the current, as x + iy m/s in the sonar's own frame."""

    def __init__(self, table: Any, heading: float = 0.0) -> None:
        name = "the currents" if isinstance(table, pd.DataFrame) else str(table)
        table = table if isinstance(table, pd.DataFrame) else read_table(table)
        time, speed, direction, east, north = (
            column_like(table, f"(current )?({each})( .*)?")
            for each in ("time|timestamp|date ?time", "speed", "dir|direction", "u|east", "v|north")
        )
        if time is None or (None in (speed, direction) and None in (east, north)):
            raise InputError(
                f"{name} needs a time, and a speed in m/s and a direction in degrees, or east and "
                f"north. Its columns are {list(table)}."
            )
        if None in (east, north):
            velocity = (
                numbers(table[speed], name)
                * 1j
                * np.exp(-1j * np.radians(numbers(table[direction], name)))
            )
        else:
            velocity = numbers(table[east], name) + 1j * numbers(table[north], name)
        units = {"kn|kts?|knots?": 1852 / 3600, "cm s.*": 0.01, "mm s.*": 0.001}
        velocity *= next(
            (
                factor
                for unit, factor in units.items()
                if column_like([speed if east is None else east], f".* ({unit})")
            ),
            1,
        )
        known = np.isfinite(velocity) & table[time].notna().to_numpy()
        if not known.any() or np.abs(velocity[known]).max() > 15:
            raise InputError(f"{name} has no speeds, or some over 15 m/s. Give metres a second.")
        times = _times(table[time][known], name)
        order = times.argsort()
        self.time = times[order]
        self.velocity = velocity[known][order] * np.exp(1j * np.radians(heading))
        self._sums = np.r_[0, self.velocity.cumsum()]

    def at(self, time: np.ndarray) -> np.ndarray:
        """Give the mean of the minute round each time, or where that is empty, interpolate."""
        first, stop = (np.searchsorted(self.time, time + way * 30 * SECOND) for way in (-1, 1))
        mean = (self._sums[stop] - self._sums[first]) / (stop - first).clip(1)
        sides = self.time[np.stack([first - 1, first]).clip(0, self.time.size - 1)]
        between = np.interp(time - self.time[0], self.time - self.time[0], self.velocity)
        between[np.abs(sides - time).min(axis=0) > _REACH] = np.nan
        return np.where(stop > first, mean, between)
