"""The data model, and the arithmetic, time, distance and chunk helpers that share it."""

from .chunks import Pings, map_pings
from .decibels import NASC_PER_ABC, to_decibels, to_linear
from .echogram import channel_index, make_echogram, notes
from .errors import DataWarning, InputError
from .lines import depth_at, range_at
from .sun import sun_altitude
from .time import pauses
from .track import NOMINAL_SPEED, distance, is_moving

__all__ = [
    "NASC_PER_ABC",
    "NOMINAL_SPEED",
    "DataWarning",
    "InputError",
    "Pings",
    "channel_index",
    "depth_at",
    "distance",
    "is_moving",
    "make_echogram",
    "map_pings",
    "notes",
    "pauses",
    "range_at",
    "sun_altitude",
    "to_decibels",
    "to_linear",
]
