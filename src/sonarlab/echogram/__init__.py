"""Cleaning an echogram, finding its seabed and schools, and integrating it."""

from .integration import integrate, mean_nasc
from .intervals import PingCount
from .limits import limit
from .masks import keep, mask
from .metrics import echometrics
from .noise import (
    remove_attenuated_pings,
    remove_background_noise,
    remove_impulse_noise,
    remove_transient_noise,
)
from .ringdown import find_ringdown
from .schools import find_schools
from .seabed import find_seabed

__all__ = [
    "PingCount",
    "echometrics",
    "find_ringdown",
    "find_schools",
    "find_seabed",
    "integrate",
    "keep",
    "limit",
    "mask",
    "mean_nasc",
    "remove_attenuated_pings",
    "remove_background_noise",
    "remove_impulse_noise",
    "remove_transient_noise",
]
