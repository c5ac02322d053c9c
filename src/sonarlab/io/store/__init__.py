"""The store: a survey as Zarr, with a pyramid of overviews."""

from .layout import FACTOR, is_store
from .reading import StoredBlocks, open_store
from .writing import write_store

__all__ = ["FACTOR", "StoredBlocks", "is_store", "open_store", "write_store"]
