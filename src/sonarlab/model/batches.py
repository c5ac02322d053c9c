"""Computing over a whole survey in batches, so that the task graph stays small."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.base import get_scheduler
from dask.highlevelgraph import HighLevelGraph
from dask.system import CPU_COUNT

from .graph import Index


def threads() -> int:
    """Give the threads that dask has: a cluster's if there is a client, or else this machine's."""
    client = getattr(get_scheduler(cls=da.Array), "__self__", None)
    return max(1, sum(client.nthreads().values())) if hasattr(client, "nthreads") else CPU_COUNT  # type: ignore[union-attr]


def compute_blocks(wanted: Sequence[tuple[da.Array, Index]]) -> list[Any]:
    """Compute blocks of several arrays in one graph, sending a cluster only their own tasks."""
    keys = [(array.name, *index) for array, index in wanted]
    graphs = {array.name: array.dask for array, _ in wanted}
    tasks = HighLevelGraph.merge(*graphs.values()).cull(keys).to_dict()
    return list(get_scheduler(cls=da.Array)(tasks, keys))


def blocks_along(
    array: da.Array, axis: int, blocks: Sequence[int]
) -> Iterator[tuple[da.Array, Index]]:
    """List all the blocks of an array that lie at some positions along one axis."""
    axes = [blocks if dim == axis else range(size) for dim, size in enumerate(array.numblocks)]
    return ((array, index) for index in itertools.product(*axes))


def compute_together(
    arrays: Sequence[tuple[da.Array, int, np.ndarray | None]],
    pings: int,
    batch: int,
    progress: Any,
) -> list[np.ndarray]:
    """Compute arrays that share their input in one pass, `batch` pings at a time.

    Each comes with the axis that follows the track, and the ping that each row of it starts
    at, or None if its rows are pings. `progress` is told of the pings that are done.
    """
    bounds = {a.name: [np.cumsum([0, *sizes]) for sizes in a.chunks] for a, _, _ in arrays}
    results = {array.name: np.empty(array.shape, array.dtype) for array, _, _ in arrays}
    starts = [bounds[array.name][axis][:-1] for array, axis, _ in arrays]
    starts = [
        at if rows is None else rows[at] for at, (_, _, rows) in zip(starts, arrays, strict=True)
    ]
    for start in range(0, pings, batch):
        wanted = [
            block
            for (array, axis, _), at in zip(arrays, starts, strict=True)
            for block in blocks_along(
                array, axis, range(*np.searchsorted(at, [start, start + batch]))
            )
        ]
        for (array, index), block in zip(wanted, compute_blocks(wanted), strict=True):
            edges = zip(bounds[array.name], index, strict=True)
            results[array.name][tuple(slice(*each[i : i + 2]) for each, i in edges)] = block
        progress.update(min(batch, pings - start))
    return [results[array.name] for array, _, _ in arrays]
