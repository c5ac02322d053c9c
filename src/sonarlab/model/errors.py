"""What sonarlab raises, and warns of, when its input is at fault."""

import math


class InputError(ValueError):
    """A file or an argument cannot be used. The message gives the cause and the remedy."""


class DataWarning(UserWarning):
    """Part of the input was left out, or had to be assumed."""


def require_positive(**values: float) -> None:
    """Refuse any named argument that is not a finite number above zero."""
    for name, value in values.items():
        if not 0 < value < math.inf:
            raise InputError(f"{name} must be a finite number above zero, but is {value}.")
