"""Seeded, simulated scenes with known truth, and writers of real file formats."""

from .ek60 import write_ek60
from .fields import Lake, stock
from .logs import lake_log, log
from .mixtures import mixture
from .moorings import mooring
from .sample_files import lake, samples, transects
from .scenes import SPECIES, scene, survey
from .seabeds import seabed
from .sites import site
from .sl2 import write_sl2
from .water import Scene

__all__ = [
    "SPECIES",
    "Lake",
    "Scene",
    "lake",
    "lake_log",
    "log",
    "mixture",
    "mooring",
    "samples",
    "scene",
    "seabed",
    "site",
    "stock",
    "survey",
    "transects",
    "write_ek60",
    "write_sl2",
]
