"""Finding schools, and describing them."""

from .detection import describe_region, find_schools

__all__ = ["describe_region", "find_schools"]
