"""Neural networks: the seabed reviewer and the fish detector. They need the ``nets`` extra."""

import importlib.util

import lazy_loader

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

MISSING = (
    "sl.nets needs JAX, Equinox, Optax and Optuna. In the project's folder, run "
    "pip install '.[nets]' or uv sync --extra nets."
)


def available() -> bool:
    """Say whether the extra is installed."""
    return all(importlib.util.find_spec(name) for name in ("jax", "equinox", "optax"))


def __getattr__(name: str) -> object:
    if name in __all__ and not available():
        raise ImportError(MISSING)
    return _load(name)
