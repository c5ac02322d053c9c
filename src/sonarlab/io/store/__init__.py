"""The store: a survey as Zarr, with a pyramid of overviews."""

from .layout import FACTOR, is_store
from .reading import StoredBlocks, open_store, spacing_of
from .writing import write_store

__all__ = ["FACTOR", "StoredBlocks", "is_store", "open_store", "spacing_of", "write_store"]
