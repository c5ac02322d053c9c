"""Finding the seabed, comparing lines of it, and choosing the stretches to review."""

from .comparison import corrections, nasc_between
from .detection import find_seabed
from .review import review_baselines, review_queue, review_scores

__all__ = [
    "corrections",
    "find_seabed",
    "nasc_between",
    "review_baselines",
    "review_queue",
    "review_scores",
]
