"""The simulated recordings that the notebooks use."""

from pathlib import Path

import numpy as np

from ..model.files import PathLike, atomic, cache_folder
from ..model.time import pauses
from .ek60 import write_ek60
from .scenes import scene
from .water import Scene

_CHECKOUT = Path(__file__).parents[3] / "data" / "samples"


def transects() -> Scene:
    """Simulate the scene that is recorded in ``samples() / "transects"``, with its truth.

    Examples
    --------
    >>> sorted(set(transects().schools["species"]))
    ['herring', 'mackerel', 'sprat']
    """
    return scene(pings=1350, transects=3, seed=7)


def _write_transects(folder: Path) -> None:
    survey = transects().survey
    time = survey["ping_time"].values
    for pings in np.split(np.arange(time.size), pauses(time)):
        name = f"simulated-{survey.indexes['ping_time'][pings[0]]:D%Y%m%d-T%H%M%S}.raw"
        write_ek60(survey.isel(ping_time=pings), folder / name)


def samples(folder: PathLike | None = None) -> Path:
    """Give the folder of simulated sample recordings, making any that are not there yet.

    Parameters
    ----------
    folder : path, optional
        By default ``data/samples`` in a checkout, or else a folder in the user's cache.

    Returns
    -------
    pathlib.Path
        It holds ``transects``: three EK60 files of three parallel transects.

    Examples
    --------
    >>> len(list((samples() / "transects").glob("*.raw")))
    3
    """
    root = Path(folder or (_CHECKOUT if _CHECKOUT.is_dir() else cache_folder("samples-1")))
    if not (root / "transects").exists():
        try:
            with atomic(root / "transects") as draft:
                _write_transects(draft)
        except OSError:
            if not (root / "transects").exists():  # Unless another process was quicker.
                raise
    return root
