"""The echoes in a ping that might be the seabed."""

import numpy as np

from ...model.decibels import kernel, linear_ping, mean_cells

MOST = SIGHT = 6
"""Candidates kept for each ping. The range in the row after them is how far the ping could see."""

RANGE, STRENGTH, CONTRAST, THICK, REPEAT = range(5)
"""The fields of a candidate: its leading edge in m; its integral in dB re 1 m2/m2; the dB that
it rises by; whether it is a thick body that ends, like a school; and whether it lies where a
nearer echo would come back a second or third time."""
FIELDS = 5

# The strength of a seabed. A few noisy samples can be as loud, but not as strong; and nothing
# returns far more than it receives.
_WEAKEST, _STRONGEST = -32.0, 25.0
_NEAREST = 1.5  # m: anything nearer is the pulse itself.
_BLOCK = 128  # Cells that are passed over together if all are quiet.
_RISE = 10 ** (12 / 10)


@kernel
def _loudest(cells: np.ndarray, start: int, stop: int) -> float:
    """Give the largest of some cells; infinity if any is missing, which is never quiet."""
    if start < 0:
        return np.inf
    loudest = np.float32(0)
    for i in range(np.uint64(start), np.uint64(min(stop, cells.size))):
        loudest = max(loudest, cells[i] if cells[i] == cells[i] else np.float32(np.inf))
    return float(loudest)


@kernel
def _quietest(cells: np.ndarray, start: int, stop: int, width: int) -> float:
    """Give the level of the quietest stretch of `width` cells, so that speckle is no lull."""
    quietest = np.inf
    for end in range(stop, max(start, 0) + width - 1, -max(1, width // 2)):
        quietest = min(quietest, _loudest(cells, end - width, end))
    return quietest


@kernel
def _total(cells: np.ndarray, start: int, stop: int) -> float:
    total = 0.0
    for i in range(np.uint64(max(start, 0)), np.uint64(min(max(stop, 0), cells.size))):
        total += cells[i] if cells[i] == cells[i] else 0.0
    return total


@kernel
def _leading_edge(cells: np.ndarray, peak: int, limit: int, width: int, level: float) -> int:
    """Walk from a peak to where Sv is under `level`, or is flat in a school on the seabed."""
    edge, flat = peak, -1
    while edge > limit and level <= _loudest(cells, edge - width, edge) < np.inf:
        ahead = _total(cells, edge - width, edge) / width
        further = _total(cells, edge - 4 * width, edge - width) / (3 * width)
        if flat < 0 and ahead * _RISE < cells[peak] and 2 * further > ahead:
            flat = edge
        if flat - edge > 3 * width:  # Any shorter, it is a shoulder of the seabed's own echo.
            return flat
        edge -= 1
    return edge if edge > limit or flat < 0 else flat


@kernel
def _is_thick(cells: np.ndarray, peak: int, length: int, span: int, level: float) -> bool:
    """Say whether the echo keeps its level for a span above or below the peak, and then ends."""
    above = _quietest(cells, peak - length - span, peak, length)
    below = _quietest(cells, peak, min(peak + length + span, cells.size), length)
    ends = 30 * _quietest(cells, peak, cells.size, length) < level
    return 3 * max(above, below) > level and ends


@kernel
def _mark_repeats(found: np.ndarray, transducer_depth: float) -> None:
    for far in range(MOST):
        for near in range(MOST):
            if found[near, STRENGTH] > found[far, STRENGTH] - 10 and not found[near, THICK]:
                for bounces in (1, 2):
                    for mirror in (0.0, transducer_depth):  # The hull, or the surface.
                        expected = found[near, RANGE] + bounces * (found[near, RANGE] + mirror)
                        if abs(found[far, RANGE] - expected) < 1 + 0.015 * expected:
                            found[far, REPEAT] = 1


@kernel
def _peaks(cells: np.ndarray, first: int, stop: int, threshold: np.float32) -> np.ndarray:
    """Index the cells over the threshold that are louder than the one before, and the next."""
    peaks, count = np.empty(max(stop - first, 0) + 1, np.int64), 0
    for block in range(first, stop, _BLOCK):
        loud = np.int32(0)
        for i in range(np.uint64(block), np.uint64(min(block + _BLOCK, stop))):
            loud |= np.int32(cells[i] >= threshold)
        for i in range(block, min(block + _BLOCK, stop) if loud else block):
            before, after = cells[i - 1] if i else 0, cells[min(i + 1, cells.size - 1)]
            peaks[count] = i
            count += (cells[i] >= threshold) & ~(before >= cells[i]) & ~(after > cells[i])
    return peaks[:count]


@kernel
def _is_outdone(cells: np.ndarray, peak: int, start: int, stop: int) -> bool:
    louder = np.int32(0)
    for i in range(np.uint64(start), np.uint64(min(stop, cells.size))):
        louder |= np.int32(cells[i] > cells[peak])
    return bool(louder)


@kernel
def _in_ping(
    cells: np.ndarray,
    start: float,
    step: float,
    near: float,
    far: float,
    threshold: float,
    level: float,
    found: np.ndarray,
) -> None:
    first = max(0, int(np.ceil((max(near, _NEAREST) - start) / step - 0.5)))
    stop = min(cells.size, int(np.ceil((far - start) / step - 0.5)))
    last, count = -1, 0
    for peak in _peaks(cells, first, stop, np.float32(threshold)):
        value = cells[peak]
        metres = start + peak * step
        # An echo from the seabed lengthens with range, as the beam widens.
        length = max(1, round((1 + 0.01 * metres) / step))
        width = max(1, round((0.5 + 0.003 * metres) / step))
        if _is_outdone(cells, peak, max(peak - length, first), peak + length + 1):
            continue
        back = peak - max(2, round((10 + 0.1 * metres) / step))
        # Past a candidate, a peak must be louder than it or come after a lull.
        since = back if last < 0 or value > 2 * cells[last] else max(back, last)
        before = _quietest(cells, since, peak, 2 * width if peak > 4 * width else width)
        echo = _total(cells, peak - length // 2, peak + length)
        strength = 10 * np.log10(echo * step)
        if before * _RISE > value or not _WEAKEST <= strength <= _STRONGEST:
            continue
        last = peak
        slot = count if count < MOST else int(np.argmin(found[:, STRENGTH]))
        if count < MOST or strength > found[slot, STRENGTH]:
            edge = _leading_edge(cells, peak, max(back, 0), width, level)
            span = max(length, round(3 / step))
            found[slot, RANGE] = start + edge * step
            found[slot, STRENGTH] = strength
            found[slot, CONTRAST] = min(10 * np.log10(value / before), 40)
            found[slot, THICK] = _is_thick(cells, peak, length, span, echo / (1.5 * length))
            found[slot, REPEAT] = 0
            count += 1


@kernel
def find_candidates(
    sv: np.ndarray,
    near: np.ndarray,
    far: np.ndarray,
    transducer_depth: np.ndarray,
    passive: np.ndarray,
    start: float,
    step: float,
    size: int,
    threshold: float,
    level: float,
) -> np.ndarray:
    """Give (ping, MOST + 1, FIELDS) candidates, NaN where there are fewer.

    Samples are averaged `size` at a
    time into cells `step` metres tall, the first of which begins at `start`. `threshold`
    and `level` are linear.
    """
    found = np.full((len(sv), MOST + 1, FIELDS), np.nan, np.float32)
    values = np.empty(sv.shape[1], np.float32)
    cells = values if size == 1 else np.empty(-(-values.size // size), np.float32)
    for p in range(len(sv)):
        linear_ping(sv[p], values)
        if size > 1:
            mean_cells(values, size, cells)
        end = cells.size
        while end and cells[end - 1] != cells[end - 1]:
            end -= 1
        if end and far[p] > near[p] and passive[p] != 1:
            found[p, SIGHT, RANGE] = min(far[p], start + end * step)
            _in_ping(cells[:end], start, step, near[p], far[p], threshold, level, found[p, :MOST])
            _mark_repeats(found[p, :MOST], transducer_depth[p])
    return found
