"""Simrad ``.raw`` files: EK60, ES60, ES70, EK80 and ES80."""

from .datagrams import is_simrad
from .reader import open_simrad

__all__ = ["is_simrad", "open_simrad"]
