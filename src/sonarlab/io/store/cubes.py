"""A cube as a store."""

import contextlib
import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
import zarr
from tqdm.auto import tqdm
from zarr.codecs import BloscCodec

from ...model.batches import compute_blocks, threads
from ...model.chunks import even_chunks
from ...model.cube import Grid, frames_task, make_cube, whole_frames
from ...model.graph import Call, Index, from_blocks
from ...model.time import nanoseconds
from ..sources import File
from .committing import commit, put
from .layout import CLOCK, PROGRESS, Arrays, described, root_metadata
from .reading import open_arrays, read

_CHUNK = 4_000_000  # Pixels.


def is_cube_store(file: File) -> bool:
    """Say whether a path is a whole store of a cube."""
    return (
        "intensity"
        in (arrays := root_metadata(file).get("consolidated_metadata") or {}).get("metadata", {})
        and "time" in arrays["metadata"]
    )


@dataclass(frozen=True)
class _Blocks:
    arrays: Arrays
    size: int

    def __call__(self, index: Index) -> Call:
        return (
            read,
            self.arrays,
            "intensity",
            (slice(index[0] * self.size, (index[0] + 1) * self.size),),
        )

    def frames(self, start: int, stop: int) -> Iterator[np.ndarray]:
        for at in range(start - start % self.size, stop, self.size):
            yield from read(
                self.arrays, "intensity", (slice(max(at, start), min(at + self.size, stop)),)
            )

    def reader(self, start: int, stop: int) -> Any:
        return partial(self.frames, start, stop)


def open_cube_store(file: File) -> xr.Dataset:
    """Open a store lazily, loading only its coordinates."""
    arrays, attrs = open_arrays(file)
    frames, dims = arrays["intensity"], arrays.metadata["intensity"]["dimension_names"]
    time, rows, columns = (read(arrays, name, ...) for name in dims)
    chunks = [even_chunks(time.size, 1, frames.chunks[0]), (rows.size,), (columns.size,)]
    lazy = from_blocks(
        "frames", _Blocks(arrays.only("intensity"), frames.chunks[0]), chunks, np.uint8
    )
    texts = {name: value for name, value in attrs.items() if isinstance(value, str)}
    return make_cube(lazy, time, Grid(rows, columns, "beam" in dims), texts)


def _plan(cube: xr.Dataset, count: int) -> dict[str, Any]:
    root, (_, *shape), dims = zarr.create_group({}), cube["intensity"].shape, cube["intensity"].dims
    chunks = (max(1, _CHUNK // (shape[0] * shape[1])), *shape)
    options: Any = {
        "dimension_names": dims,
        "compressors": BloscCodec(cname="zstd", clevel=1, shuffle="bitshuffle"),
    }
    root.create_array("intensity", shape=(count, *shape), chunks=chunks, dtype="u1", **options)
    root.create_array(
        "time",
        shape=(count,),
        chunks=(2**18,),
        dtype="i8",
        dimension_names=["time"],
        attributes=CLOCK,
    )
    for name, size in zip(map(str, dims[1:]), shape, strict=True):
        root.create_array(
            name, shape=(size,), dtype="f8", dimension_names=[name], attributes=cube[name].attrs
        )
    return described(root)


def _write(arrays: Arrays, at: int, reader: Any) -> np.ndarray:
    frames = np.stack(list(reader()))
    arrays["intensity"][at : at + len(frames)] = frames
    return np.ones(1, bool)


def _new_frames(cube: xr.Dataset, file: File) -> tuple[int, xr.Dataset]:
    """Give how many of a cube's frames a store has already, and the store."""
    if not is_cube_store(file):
        raise FileExistsError(f"{file} holds an echogram. Choose a new name for the cube.")
    stored = open_cube_store(file)
    old, new = stored.indexes["time"], cube.indexes["time"]
    known = int(new.searchsorted(old[-1], "right"))
    some = new[np.linspace(0, known - 1, min(known, 3)).astype(int)]
    if not (
        Grid.of(cube).matches(Grid.of(stored))
        and new[:known].isin(old).all()
        and np.array_equal(*(each["intensity"].sel(time=some).values for each in (cube, stored)))  # type: ignore[arg-type]
    ):
        raise FileExistsError(
            f"{file} holds other frames, and only later ones can be added. Choose a new name; "
            "or if these have no date, give their start."
        )
    return known, stored


def write_cube(cube: xr.Dataset, file: File, progress: bool) -> None:
    """Write a cube to a store that has been claimed, resuming or adding to it."""
    cube, known, earlier = whole_frames(cube), 0, np.empty(0, np.int64)
    attrs = {name: value for name, value in cube.attrs.items() if isinstance(value, str)}
    if root_metadata(file):
        known, stored = _new_frames(cube, file)
        earlier = nanoseconds(stored["time"].values)
        lines = {
            name: f"{stored.attrs.get(name, '')}\n{attrs.get(name, '')}"
            for name in ("sources", "repairs")
        }
        attrs |= {
            name: "\n".join(filter(None, dict.fromkeys(text.split("\n"))))
            for name, text in lines.items()
        }
    time = np.r_[earlier, nanoseconds(cube["time"].values[known:])]
    arrays, done, shift = Arrays(file, _plan(cube, time.size)), earlier.size, known - earlier.size
    size, first = arrays["intensity"].chunks[0], np.asarray(cube["intensity"][0]).tobytes()
    job = hashlib.sha256(time.tobytes() + first).hexdigest()
    with contextlib.suppress(FileNotFoundError, KeyError, ValueError):
        done = json.loads(file.fs.cat_file(f"{file.path}/{PROGRESS}"))[job]
    edges = np.unique(
        np.r_[done, np.arange(done - done % size + size, time.size, size), time.size]
    ).tolist()

    def make(index: Index) -> Call:
        start, stop = edges[index[0] : index[0] + 2]
        return (
            _write,
            arrays.only("intensity"),
            start,
            frames_task(cube, start + shift, stop + shift),
        )

    put(file, PROGRESS, {job: done})
    with tqdm(
        desc="Writing", total=time.size, initial=done, unit="frame", delay=2, disable=not progress
    ) as bar:
        for at in range(0, len(edges) - 1, batch := 16 * threads()):
            writes = from_blocks(
                "write", make, [(1,) * (len(edges) - 1)], bool, [cube["intensity"].data]
            )
            stop = min(at + batch, len(edges) - 1)
            compute_blocks([(writes, (block,)) for block in range(at, stop)])
            put(file, PROGRESS, {job: edges[stop]})
            bar.update(edges[stop] - edges[at])
    arrays["time"][:] = time
    for name in cube["intensity"].dims[1:]:
        arrays[str(name)][:] = cube[name].values
    commit(arrays, attrs)
