"""Seeded, simulated scenes with known truth, and writers of real file formats."""

from .ek60 import write_ek60
from .sample_files import samples, transects
from .scenes import SPECIES, Scene, scene, survey

__all__ = ["SPECIES", "Scene", "samples", "scene", "survey", "transects", "write_ek60"]
