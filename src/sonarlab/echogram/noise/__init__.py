"""Removing interference, attenuated pings, transient noise, false seabeds and background noise."""

from .attenuated import remove_attenuated_pings
from .background import remove_background_noise
from .false_seabed import remove_false_seabed
from .impulse import remove_impulse_noise
from .transient import remove_transient_noise

__all__ = [
    "remove_attenuated_pings",
    "remove_background_noise",
    "remove_false_seabed",
    "remove_impulse_noise",
    "remove_transient_noise",
]
