"""Boxes as (left, top, right, bottom): their overlap, merging them, and scoring them."""

import numpy as np
import pandas as pd
import shapely
from scipy.sparse import coo_array, csgraph

from ..model.outlines import bounds_of


def overlap(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Give intersection over union, broadcasting."""
    sides = np.minimum(one[..., 2:4], other[..., 2:4]) - np.maximum(one[..., :2], other[..., :2])
    shared = sides.clip(0).prod(axis=-1)
    areas = sum((each[..., 2:4] - each[..., :2]).prod(axis=-1) for each in (one, other))
    return shared / np.maximum(areas - shared, 1e-12)


def suppress(boxes: np.ndarray, most: float = 0.3) -> np.ndarray:
    """Keep the best of (box, score, ...) rows that overlap, moved to the mean of the closest."""
    boxes, kept = boxes[np.argsort(-boxes[:, 4], kind="stable")], [boxes[:0]]
    while len(boxes):
        shared, best = overlap(boxes[0], boxes), boxes[:1].copy()
        shared[0] = 1
        best[0, :4] = np.average(boxes[shared > 0.55, :4], axis=0, weights=boxes[shared > 0.55, 4])
        is_within = (
            overlap(boxes, boxes[:, :4].clip(np.tile(best[0, :2], 2), np.tile(best[0, 2:4], 2)))
            > 0.7
        )
        kept.append(best)
        boxes = boxes[(shared <= most) & ~(is_within & (boxes[:, 5] == best[0, 5]))]
    return np.concatenate(kept)


def groups(pairs: np.ndarray, count: int) -> np.ndarray:
    """Give each of so many things the number of the group that (2, pair) links put it in."""
    return csgraph.connected_components(
        coo_array((np.ones(pairs.shape[1]), tuple(pairs)), (count, count)), directed=False
    )[1]


def seams(boxes: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """Give the pairs of boxes from different blocks that are alike in the part that both show."""
    shapes = shapely.box(*boxes[:, :4].T)
    a, b = shapely.STRtree(shapes).query(shapes)
    low = np.tile(np.maximum(blocks[a, :2], blocks[b, :2]), 2)
    high = np.tile(np.minimum(blocks[a, 2:], blocks[b, 2:]), 2)
    alike = overlap(boxes[a, :4].clip(low, high), boxes[b, :4].clip(low, high))
    is_class, is_seam = boxes[a, 5] == boxes[b, 5], (blocks[a] != blocks[b]).any(axis=1)
    is_alike = is_seam & (alike > np.where(is_class, 0.2, 0.45))
    # An object that fills a block from side to side may come as several long boxes.
    is_long = boxes[:, 2] - boxes[:, 0] > 0.4 * (blocks[:, 2] - blocks[:, 0])
    rows = boxes[:, :4] * [0, 1, 0, 1] + [0, 0, 1, 0]  # Their heights alone.
    is_strip = is_class & is_long[a] & is_long[b] & (overlap(rows[a], rows[b]) > 0.5)
    return np.stack([a, b])[:, is_alike | is_strip]


def matches(found: pd.DataFrame, true: pd.DataFrame, least: float = 0.5) -> np.ndarray:
    """Give each detection the row of the true object that it is the best claim to, or -1."""
    ours, theirs = (bounds_of(each["outline"]).T for each in (found, true))
    out, is_free = np.full(len(ours), -1), np.ones(len(theirs), bool)
    for row in np.argsort(-found["score"].to_numpy(), kind="stable") if len(theirs) else ():
        if (shared := overlap(ours[row], theirs) * is_free).max() >= least:
            out[row], is_free[shared.argmax()] = shared.argmax(), False
    return out


def average_precision(found: pd.DataFrame, true: pd.DataFrame, least: float = 0.5) -> pd.Series:
    """Give each class's average precision, by the area under its interpolated curve.

    Parameters
    ----------
    found, true : pandas.DataFrame
        With an `outline` and a `class`; `found` also has a `score`.
    least : float, default 0.5
        The intersection over union of a hit.

    Returns
    -------
    pandas.Series
        Its mean is the mAP.

    Examples
    --------
    >>> true = sl.simulate.log(metres=300, depth=7).objects
    >>> float(average_precision(true.assign(score=1.0), true).mean())
    1.0
    """
    scores = {}
    for name, own in true.groupby("class"):
        claims = found[found["class"] == name].sort_values("score", ascending=False, kind="stable")
        hits = matches(claims, own, least) >= 0
        precision = np.maximum.accumulate((hits.cumsum() / np.arange(1, hits.size + 1))[::-1])[::-1]
        scores[name] = precision[hits].sum() / len(own)
    return pd.Series(scores, name="average precision")
