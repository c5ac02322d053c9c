"""Seeded, simulated scenes with known truth, and writers of real file formats."""

from .ek60 import write_ek60
from .mixtures import mixture
from .moorings import mooring
from .sample_files import samples, transects
from .scenes import SPECIES, scene, survey
from .water import Scene

__all__ = [
    "SPECIES",
    "Scene",
    "mixture",
    "mooring",
    "samples",
    "scene",
    "survey",
    "transects",
    "write_ek60",
]
