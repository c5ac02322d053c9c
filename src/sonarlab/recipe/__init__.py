"""The settings of a whole analysis, and how they are applied."""

from .steps import FILES, Analysis, Recipe

__all__ = ["FILES", "Analysis", "Recipe"]
