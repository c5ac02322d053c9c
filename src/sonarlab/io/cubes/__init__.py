"""Multibeam recordings: Sound Metrics files, video, and folders of images."""

from .opening import holds_cube, open_cube

__all__ = ["holds_cube", "open_cube"]
