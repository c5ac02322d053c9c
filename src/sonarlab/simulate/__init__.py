"""Seeded, simulated scenes with known truth, and writers of real file formats."""

from .ek60 import write_ek60
from .fields import Lake, stock
from .mixtures import mixture
from .moorings import mooring
from .sample_files import samples, transects
from .scenes import SPECIES, scene, survey
from .sites import site
from .water import Scene

__all__ = [
    "SPECIES",
    "Lake",
    "Scene",
    "mixture",
    "mooring",
    "samples",
    "scene",
    "site",
    "stock",
    "survey",
    "transects",
    "write_ek60",
]
