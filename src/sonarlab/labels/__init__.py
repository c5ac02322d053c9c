"""A person's regions, classes and lines, with their history."""

from .detections import corrected
from .joining import attach
from .lines import edited_line
from .paths import edited_tracks
from .store import Labels

__all__ = ["Labels", "attach", "corrected", "edited_line", "edited_tracks"]
