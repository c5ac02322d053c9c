"""Telling apart two GPS receivers that send the same sentence."""

import numpy as np
import pandas as pd

_METRES_PER_DEGREE = 111_200
_FEWEST = 8  # Fixes from which anything can be told.
_INTERLEAVED = 0.1  # The share of fixes at which a mark must change, to be a receiver's.
_LEAST_ZIGZAG = 0.5  # m
_SMOOTHER = 0.3  # What is left of a zigzag in every second fix, if two receivers take turns.


def _off_course(time: np.ndarray, place: np.ndarray, stride: int) -> np.ndarray:
    """Give how far each fix lies from the line between those `stride` before and after it."""
    early, middle, late = slice(-2 * stride), slice(stride, -stride), slice(2 * stride, None)
    share = (time[middle] - time[early]) / np.maximum(time[late] - time[early], 1)
    return place[middle] - place[early] - share * (place[late] - place[early])


def _on_one_side(zigzag: np.ndarray) -> np.ndarray:
    """Mark the fixes that lie to the first one's side, which turns with the ship."""
    side = zigzag[np.argmax(abs(zigzag) > _LEAST_ZIGZAG)]
    is_same = np.empty(zigzag.size, bool)
    for number, step in enumerate(zigzag.tolist()):
        is_same[number] = (step * side.conjugate()).real > 0
        side = 0.9 * side + 0.1 * (step if is_same[number] else -step)
    return np.r_[~is_same[0], is_same, ~is_same[-1]]


def of_one_receiver(fixes: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """Mark the fixes of one receiver, and those that are void.

    `marks` is what each sentence says of its fix's quality. One receiver changes that seldom.
    Receivers that say the same are told by the zigzag of their joint track.
    """
    keep = np.ones(fixes.size, bool)
    good = np.flatnonzero(np.isfinite(fixes["latitude"] + fixes["longitude"]))
    if good.size < _FEWEST:
        return keep
    time, north, east = (fixes[name][good] for name in ("time", "latitude", "longitude"))
    east = np.unwrap(east, period=360) * np.cos(np.radians(north[0]))
    place = _METRES_PER_DEGREE * (east + 1j * north)
    zigzag = _off_course(time, place, 1)
    kinds = pd.factorize(marks[good])[0]
    changes = np.diff(kinds) != 0
    if changes.mean() > _INTERLEAVED:
        if np.median(abs(zigzag[changes[1:] | changes[:-1]])) > _LEAST_ZIGZAG:
            keep[good] = kinds == np.bincount(kinds).argmax()
    elif (size := np.median(abs(zigzag))) > _LEAST_ZIGZAG:
        is_alternating = np.median(abs(_off_course(time, place, 2))) < _SMOOTHER * size
        keep[good] = _on_one_side(zigzag) if is_alternating else True
    return keep
