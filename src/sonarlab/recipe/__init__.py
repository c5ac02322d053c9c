"""The settings of a whole analysis, and how they are applied."""

from .settings import FILES
from .steps import Analysis, Recipe

__all__ = ["FILES", "Analysis", "Recipe"]
