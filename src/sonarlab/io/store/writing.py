"""Writing a store: in batches that can be resumed, and adding to one that exists."""

import contextlib
import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from tqdm.auto import tqdm

from ...model.batches import blocks_along, compute_blocks, threads
from ...model.chunks import CHUNK_SAMPLES, map_pings
from ...model.cube import check_cube, is_cube
from ...model.decibels import to_decibels, to_linear
from ...model.echogram import DIMS, check, notes, pings_of, range_axis
from ...model.files import PathLike
from ...model.graph import Call, Index, from_blocks, maker_of
from ...model.time import nanoseconds
from ..blocks import RecordedBlocks
from ..recording import Samples
from ..regrid import Axis, regrid
from ..sources import File, locate
from . import layout
from .committing import claimed, commit, put
from .cubes import write_cube
from .layout import BY_CHANNEL, FACTOR, POSITIONS, PROGRESS, Arrays
from .pyramid import write_chunk, write_pyramid
from .reading import open_arrays, open_store

_PULSE = 10  # Samples by the transducer, which start with no data and so resample badly.
_NOTES = ("sources", "repairs")


def _axis(survey: xr.Dataset) -> Axis:
    return Axis(*range_axis(survey), survey.sizes["range"])


def _regridded(sv: np.ndarray, old: Axis, new: Axis) -> np.ndarray:
    return regrid(Samples(sv, np.full(len(sv), old.start), np.full(len(sv), old.spacing)), new)


def _conformed(survey: xr.Dataset, stored: xr.Dataset, file: File) -> xr.Dataset:
    """Put a survey on a store's channels and range axis, which grows if it must."""
    if not set(survey["channel"].values) <= set(stored["channel"].values):
        raise FileExistsError(f"{file} holds other channels than these. Choose a new name.")
    if notes(survey, "history") != notes(stored, "history"):
        raise FileExistsError(
            f"{file} was made with other settings: {notes(stored, 'history') or 'the defaults'}. "
            "Use those to add to it, or choose a new name."
        )
    old, kept = _axis(survey), _axis(stored)
    new = kept.reaching(old.start + (old.size - 0.5) * old.spacing)
    new = new._replace(size=max(new.size, kept.size))
    is_same = new.shifts(np.array(old.start), np.array(old.spacing), old.size) == 0
    sv = survey["Sv"].variable.transpose(*DIMS)
    if not (is_same and new.size == old.size):
        function, shape = partial(_regridded, old=old, new=new), {"range": new.size}
        lazy = survey.chunk() if survey["Sv"].chunks is None else survey
        sv = map_pings(
            function, lazy, *pings_of(lazy, "Sv"), name="regrid", trailing=shape
        ).variable
    if not is_same:
        line = f"resampled added pings from {old.spacing:.4g} m to {new.spacing:.4g} m"
        survey = survey.assign_attrs(repairs="\n".join([*notes(survey), line]))
    survey = survey.drop_dims("range").assign(Sv=sv).assign_coords(range=new.centres)
    # A channel that is switched off is no data, in the geometry of the first that is on.
    names = stored["channel"].values
    whole = survey.isel(channel=survey.indexes["channel"].get_indexer(names).clip(0))
    whole = whole.assign_coords(channel=names, frequency=stored["frequency"].variable)
    is_on = xr.Variable("channel", np.isin(names, survey["channel"].values))
    return whole if is_on.all() else whole.assign(Sv=whole["Sv"].variable.where(is_on))


def _is_recorded(survey: xr.Dataset) -> bool:
    return isinstance(maker_of(survey["Sv"].data), RecordedBlocks)


def _holds(arrays: Arrays, survey: xr.Dataset, at: np.ndarray, is_recorded: bool) -> bool:
    """Say whether a survey's first pings are those stored `at` some pings.

    Anything may have been done to an array, so all of it is compared. Files have only been
    read, so three pings will do, and by their integrals, which resampling keeps.
    """
    size, samples = arrays["Sv"].chunks[1], arrays["Sv"].shape[2]
    starts = np.unique([0, at.size // 2, at.size - 1]) if is_recorded else range(0, at.size, size)
    for start in starts if at.size else ():
        own = slice(start, min(start + (1 if is_recorded else size), at.size))
        ours, theirs = survey["Sv"][:, own, :samples].values, arrays["Sv"].oindex[:, at[own]]
        if is_recorded:
            ours, theirs = (
                to_decibels(np.nansum(to_linear(sv[..., _PULSE:]), axis=2)) for sv in (ours, theirs)
            )
        if not np.allclose(ours, theirs, 0, 0.2 if is_recorded else 0.01, equal_nan=True):
            return False
    return True


def _addition(
    survey: xr.Dataset, stored: xr.Dataset, arrays: Arrays, is_recorded: bool
) -> tuple[xr.Dataset, int]:
    """Give the pings to add to a store, and the ping of the store at which they start."""
    old, new = stored.indexes["ping_time"], survey.indexes["ping_time"]
    known = int(new.searchsorted(old[-1], "right"))
    at = old.searchsorted(new[:known])
    if not (old[at] == new[:known]).all():
        raise FileExistsError(
            f"{arrays.file} ends at {old[-1]}, and these recordings have earlier pings that it "
            "lacks. Pings can only be added at the end; convert them all to a new name."
        )
    # The last ping may have been stored before all its channels were recorded.
    again = int(
        known > 0
        and at[-1] == old.size - 1
        and _completes(survey["Sv"][:, known - 1].values, arrays)
    )
    at = at[: known - again]
    is_placed = all(
        np.allclose(survey[name].isel(ping_time=0), stored[name].isel(ping_time=ping), 0, 0.06)
        for name in layout.IN_OVERVIEW
        for ping in at[:1]
    )
    if not (is_placed and _holds(arrays, survey, at, is_recorded)):
        raise FileExistsError(
            f"{arrays.file} holds other values for these pings. Choose a new name."
        )
    return survey.isel(ping_time=slice(known - again, None)), old.size - again


def _completes(ping: np.ndarray, arrays: Arrays) -> bool:
    """Say whether a ping is a store's last, with channels that the store has no data for."""
    last = arrays["Sv"][:, -1]
    ping, made = ping[:, : last.shape[1]], ~np.isnan(last).all(axis=1)
    is_more = not np.isnan(ping[~made]).all()
    return is_more and np.allclose(ping[made], last[made], 0, 0.01, equal_nan=True)


def _steady(values: np.ndarray, before: dict[str, Any] | None) -> dict[str, Any]:
    """Track the extent of (channel, ping) values, and whether channels, and pings, share them."""
    before = before or {"shared": True, "values": values[:, 0].tolist(), "extent": [np.nan] * 2}

    def equals(other: Any) -> bool:
        return bool(((values == other) | (np.isnan(values) & np.isnan(other))).all())

    is_constant = before["values"] is not None and equals(np.c_[before["values"]])
    seen = np.r_[values.ravel(), before["extent"]]
    return {
        "shared": before["shared"] and equals(values[0]),
        "values": before["values"] if is_constant else None,
        "extent": [np.fmin.reduce(seen), np.fmax.reduce(seen)],
    }


@dataclass
class _Writer:
    """Writes a survey into a store's arrays from ping `start` on."""

    survey: xr.Dataset
    arrays: Arrays
    start: int
    steady: dict[str, Any]
    is_recorded: bool

    def _fingerprint(self, done: int) -> str:
        """Identify the pings that have been written, and how."""
        survey, pings = self.survey, done - self.start
        sv = self.arrays["Sv"]
        about = [self.start, sv.chunks, sv.shape[::2], notes(survey, "history"), _axis(survey)]
        digest = hashlib.sha256(repr([*about, survey["channel"].values.tolist()]).encode())
        digest.update(nanoseconds(survey["ping_time"].values[:pings]).copy())
        return digest.hexdigest()

    def _resume(self) -> int:
        file = self.arrays.file
        with contextlib.suppress(FileNotFoundError, KeyError, ValueError):
            saved = json.loads(file.fs.cat_file(f"{file.path}/{PROGRESS}"))
            written = np.arange(self.start, saved["done"])
            is_same = saved["fingerprint"] == self._fingerprint(saved["done"])
            if is_same and _holds(self.arrays, self.survey, written, self.is_recorded):
                self.steady = saved["steady"]
                return int(saved["done"])
        put(file, PROGRESS, {})
        return self.start

    def write(self, progress: bool) -> None:
        (channels, pings, _), size = self.arrays["Sv"].shape, self.arrays["Sv"].chunks[1]
        done, blocks = self._resume(), -(-pings // size)
        [sv], targets = pings_of(self.survey, "Sv"), self.arrays.only("Sv", "overview/1/Sv")
        others = pings_of(self.survey, *BY_CHANNEL, *POSITIONS)

        def span(block: int) -> tuple[int, int]:
            return max(block * size, done) - self.start, min((block + 1) * size, pings) - self.start

        def make_write(index: Index) -> Call:
            (channel, block), (start, stop) = index, span(index[1])
            place = (channel, block * size, start + self.start)
            return (write_chunk, targets, *place, sv.cut(channel, start, stop))

        def make_values(index: Index) -> Call:
            return (_stack, *(each.cut(index[0], *span(index[1])) for each in others))

        chunks = [(1,) * channels, (1,) * blocks]
        writes = from_blocks("write", make_write, chunks, bool, [sv.data])
        values = from_blocks("per-ping", make_values, chunks, object, [o.data for o in others])
        batch = max(1, 64 * threads() // channels)
        shown = {"unit": "ping", "initial": done, "delay": 2, "disable": not progress}
        with tqdm(desc="Writing", total=pings, **shown) as bar:
            for at in range(done // size if done < pings else blocks, blocks, batch):
                own = range(at, min(at + batch, blocks))
                results = compute_blocks(
                    [b for k in own for a in (values, writes) for b in blocks_along(a, 1, [k])]
                )
                rows = [np.hstack(results[c :: 2 * channels]) for c in range(channels)]
                stop = self._write_per_ping(np.stack(rows, axis=1), span(at)[0] + self.start)
                if stop < pings:
                    state = {"done": stop, "fingerprint": self._fingerprint(stop)}
                    put(self.arrays.file, PROGRESS, state | {"steady": self.steady})
                bar.update(stop - bar.n)

    def _write_per_ping(self, values: np.ndarray, start: int) -> int:
        pings = slice(start, start + values.shape[-1])
        for name, own in zip((*BY_CHANNEL, *POSITIONS), values, strict=True):
            if name in POSITIONS:
                self.arrays[name][pings] = own[0]
            else:
                self.arrays[name][:, pings] = own
                self.steady[name] = _steady(own, self.steady.get(name))
        time = self.survey["ping_time"].values[start - self.start : pings.stop - self.start]
        self.arrays["ping_time"][pings] = nanoseconds(time)
        return int(pings.stop)


def _stack(*arrays: np.ndarray) -> np.ndarray:
    return np.stack(arrays)


def _commit(survey: xr.Dataset, arrays: Arrays, attrs: dict[str, Any]) -> None:
    for path in arrays.metadata:
        if (name := path.rpartition("/")[2]) in ("range", "channel", "frequency"):
            arrays[path][:] = survey[name].values
    commit(arrays, attrs)


def write_store(
    survey: xr.Dataset,
    path: PathLike,
    *,
    progress: bool = True,
    storage_options: Mapping[str, Any] | None = None,
) -> None:
    """Write an echogram, with overviews for browsing, or a cube to a Zarr store.

    A write that is stopped resumes when it is run again, and until it ends, readers see the
    store as it was before. If the store exists, the pings that follow its last are added, on
    its own sample spacing; nothing in it is replaced.

    Parameters
    ----------
    survey : xarray.Dataset
        A cube, or an echogram, raw or processed. The variables of the data model are written, and
        Sv is rounded to 1/128 dB. NaN and -inf stay as they are.
    path : path or URL
        The store, by custom named ``*.zarr``.
    progress : bool, default True
        Whether to show a bar if it takes over two seconds.
    storage_options : mapping, optional
        Passed to fsspec for a URL.

    Examples
    --------
    >>> survey = sl.simulate.survey(pings=100)
    >>> write_store(survey.isel(ping_time=slice(60)), folder / "cruise.zarr")
    >>> write_store(survey, folder / "cruise.zarr")
    >>> sl.open_survey(folder / "cruise.zarr").sizes["ping_time"]
    100
    """
    file = File(*locate(path, storage_options), 0, "", is_zarr=True)
    if is_cube(survey):
        with claimed(file):
            return write_cube(check_cube(survey), file, progress)
    survey = check(survey)
    is_recorded, survey = _is_recorded(survey), survey.transpose(*DIMS, ...)
    attrs = {name: value for name, value in survey.attrs.items() if isinstance(value, str)}
    rows = max(1, CHUNK_SAMPLES // survey.sizes["range"] // FACTOR) * FACTOR
    chunk, start, old_pings, steady = (rows, survey.sizes["range"]), 0, 0, {}
    with claimed(file):
        if layout.root_metadata(file):
            stored, (old, attrs) = open_store(file), open_arrays(file)
            is_all = survey.indexes["ping_time"][: stored.sizes["ping_time"]].equals(
                stored.indexes["ping_time"]
            )
            survey, start = _addition(_conformed(survey, stored, file), stored, old, is_recorded)
            chunk = old["Sv"].chunks[1:]
            old_pings = old["Sv"].shape[1]
            steady = json.loads(attrs["steady"])
            if not survey.sizes["ping_time"]:
                return None
            for kind in _NOTES:
                attrs[kind] = "\n".join(
                    dict.fromkeys(notes(stored, kind) * (not is_all) + notes(survey, kind))
                )
        pings = start + survey.sizes["ping_time"]
        arrays = Arrays(file, layout.plan(survey.sizes["channel"], pings, _axis(survey), chunk))
        writer = _Writer(survey, arrays, start, steady, is_recorded)
        writer.write(progress)
        write_pyramid(arrays, start, old_pings)
        return _commit(
            survey,
            arrays,
            attrs | {"steady": json.dumps(writer.steady)},
        )
