"""Controls round the pictures. A widget only sets the arguments of plain functions."""

from .echogram import Echogram

__all__ = ["Echogram"]
