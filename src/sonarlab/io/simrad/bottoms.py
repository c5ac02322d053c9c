"""The sounder's own seabed picks, in ``.bot`` files."""

import re

import numpy as np
import xarray as xr

from ...model.errors import InputError
from ...model.files import PathLike
from ...model.lines import LINE_ATTRS
from ..tables import bounded
from . import datagrams as dg


def read_bot(path: PathLike, *, frequency: float = 38e3) -> xr.DataArray:
    """Read the seabed that a Simrad sounder picked.

    Parameters
    ----------
    path : path
        A ``.bot`` file.
    frequency : float, default 38e3
        Hz; the nearest channel is read.

    Returns
    -------
    xarray.DataArray
        Metres of `depth` on `ping_time`, with the transducer's as the sounder had it. NaN is none.

    Examples
    --------
    >>> read_bot(sl.simulate.samples() / "README.md")  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    sonarlab.model.errors.InputError: ... is not a .bot file ...
    """
    data = bounded(path).read_bytes()
    head = data[16 : 4 + int.from_bytes(data[:4], "little")]
    if data[4:8] == b"CON0":
        count = max(len(head) - dg.CON0.itemsize, 0) // dg.TRANSCEIVER.itemsize
        known = np.frombuffer(head[dg.CON0.itemsize :], dg.TRANSCEIVER, count)["frequency"]
    else:
        known = np.array(re.findall(rb'<Transducer [^>]*?\bFrequency="(\d+)', head), float)
    layout = np.dtype([*dg.FRAME.descr, ("count", "<i4"), ("depth", "<f8", (known.size,))])
    mark = re.escape((layout.itemsize - 4).to_bytes(4, "little")) + b"BOT0"
    found = [
        data[at : at + layout.itemsize] for each in re.finditer(mark, data) for at in [each.start()]
    ]
    picks = np.frombuffer(b"".join(each for each in found if len(each) == layout.itemsize), layout)
    if not (known.size and picks.size):
        raise InputError(f"{path} is not a .bot file with any picks. Give the sounder's own.")
    depth = picks["depth"][:, np.abs(known - frequency).argmin()]
    time = dg.to_nanoseconds(picks["ticks"]).view("M8[ns]")
    return xr.DataArray(
        np.where(depth > 0, depth, np.nan),
        {"ping_time": time},
        "ping_time",
        "depth",
        LINE_ATTRS["depth"],
    )
