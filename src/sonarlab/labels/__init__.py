"""A person's regions, classes and lines, with their history."""

from .joining import attach, edited_line
from .store import Labels

__all__ = ["Labels", "attach", "edited_line"]
