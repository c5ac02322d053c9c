"""What every reader of a fish finder's log gives."""

from dataclasses import dataclass, field

import numpy as np

from ..sources import File

FRAME = np.dtype(
    [("time", "i8"), ("position", "i8"), ("count", "i4")]
    + [(name, "f4") for name in ("start", "spacing", "depth", "temperature", "speed")]
    + [(name, "f8") for name in ("latitude", "longitude")]
)
"""One ping of one channel: nanoseconds, where its samples are, and metres, degrees C and m/s."""


@dataclass
class Channel:
    """The frames of one channel, in the order logged."""

    number: int
    name: str
    frequency: float
    looks_down: bool
    file: File
    frames: np.ndarray


@dataclass
class Log:
    """One log. Without a date, its times count from 1970."""

    instrument: str
    channels: list[Channel]
    is_dated: bool
    notes: list[str] = field(default_factory=list)


def from_mercator(
    x: np.ndarray, y: np.ndarray, radius: float, flattening: float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """Give latitude and longitude from a maker's own Mercator metres."""
    return np.degrees(np.arctan(flattening * np.sinh(y / radius))), np.degrees(x / radius)
