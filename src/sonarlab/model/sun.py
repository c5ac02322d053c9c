"""Where the sun is."""

from typing import Any

import numpy as np

from .time import SECOND, nanoseconds

SUNRISE = -0.833
"""The sun's altitude in degrees when its upper edge seems to touch the horizon."""

_NOON_2000 = 946_728_000


def sun_altitude(time: Any, latitude: Any, longitude: Any) -> np.ndarray:
    """Give the height of the sun's centre above the horizon, good to about 0.02 degrees.

    Parameters
    ----------
    time : array_like of datetime64
        UTC.
    latitude, longitude : array_like
        Degrees north and east.

    Returns
    -------
    numpy.ndarray
        Degrees, without refraction.

    Examples
    --------
    >>> sun_altitude(np.array(["2024-06-21T12:00"], "datetime64[s]"), 51.5, 0.0).round(1)
    array([61.9])
    """
    days = (nanoseconds(time) / SECOND - _NOON_2000) / 86_400
    anomaly = np.radians(357.529 + 0.98560028 * days)
    along = np.radians(
        280.459 + 0.98564736 * days + 1.915 * np.sin(anomaly) + 0.02 * np.sin(2 * anomaly)
    )
    tilt, north = np.radians(23.439 - 3.6e-7 * days), np.radians(latitude)
    ascension = np.arctan2(np.cos(tilt) * np.sin(along), np.cos(along))
    declination = np.arcsin(np.sin(tilt) * np.sin(along))
    hour = np.radians(280.46061837 + 360.98564736629 * days + np.asarray(longitude)) - ascension
    sine = np.sin(north) * np.sin(declination) + np.cos(north) * np.cos(declination) * np.cos(hour)
    return np.degrees(np.arcsin(sine))
