"""HoloViews pictures, with no controls."""

from .classes import importances
from .pictures import echogram, nasc_along_track, nasc_by_class, nasc_by_depth, track_map

__all__ = [
    "echogram",
    "importances",
    "nasc_along_track",
    "nasc_by_class",
    "nasc_by_depth",
    "track_map",
]
