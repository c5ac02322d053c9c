"""Labels and edits of tracks, which are found again by where and when the track was."""

import numpy as np
import pandas as pd
import shapely

from ..model.files import PathLike
from ..model.time import milliseconds
from .store import Labels

_NEAR = 0.3  # m


def _distances(path: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Give the metres from each (x, y, ms) point of a path to another then, or inf."""
    x, y = (np.interp(path[:, 2], other[:, 2], other[:, i], np.inf, np.inf) for i in (0, 1))
    return np.hypot(path[:, 0] - x, path[:, 1] - y)


def following(paths: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """Give the last of the marked paths that at least half of each path follows, or -1."""
    own, others = (
        [shapely.get_coordinates(each, include_z=True) for each in side] for side in (paths, marked)
    )
    spans = np.array([each[[0, -1], 2] for each in own]).reshape(-1, 2)
    found = np.full(len(own), -1)
    for number, other in enumerate(others):
        near = np.flatnonzero((spans[:, 0] <= other[-1, 2]) & (spans[:, 1] >= other[0, 2]))
        away = {
            i: np.quantile(_distances(own[i], other), 0.5, method="lower") for i in near.tolist()
        }
        # A neighbour in a school also keeps near, so of tracks at one time only the nearest counts.
        taken: list[int] = []
        for i in sorted((i for i in away if away[i] <= _NEAR), key=away.__getitem__):
            if not any(spans[i, 0] <= spans[j, 1] and spans[j, 0] <= spans[i, 1] for j in taken):
                taken.append(i)
        found[taken] = number
    return found


def edited_tracks(tracked: pd.DataFrame, labels: Labels | PathLike) -> pd.DataFrame:
    """Split, join and reject tracks as a person did, in that order of time.

    Parameters
    ----------
    tracked : pandas.DataFrame
        As `sl.multibeam.track` gives, with any settings.
    labels : Labels or path

    Returns
    -------
    pandas.DataFrame
        The same rows. A part that was split off has a new number, and a rejected track has none.

    Examples
    --------
    >>> import pandas as pd
    >>> time = pd.date_range("2024-06-01", periods=4, freq="1s")
    >>> tracked = pd.DataFrame({"time": time, "x": 1.0, "y": 5.0, "track": 1})
    >>> sl.labels.Labels(folder / "labels.db").edit_track("split", tracked[2:3])
    >>> edited_tracks(tracked, folder / "labels.db")["track"].tolist()
    [1, 1, 2, 2]
    """
    edits = Labels.of(labels).tracks().query("origin == 'person' and action != 'label'")
    number = tracked["track"].to_numpy(np.int64, copy=True, na_value=0)
    time, xy = milliseconds(tracked["time"].to_numpy()), tracked[["x", "y"]].to_numpy()
    order = time.argsort(kind="stable")
    ascending = time[order]

    def track_at(point: np.ndarray) -> int:
        own = order[slice(*np.searchsorted(ascending, point[2] + np.array([-1, 1])))]
        away = np.hypot(*(xy[own] - point[:2]).T)
        return int(number[own[away.argmin()]]) if (away <= _NEAR).any() else 0

    for action, path in zip(edits["action"], edits["path"], strict=True):
        points = shapely.get_coordinates(path, include_z=True)
        found = np.array([track_at(point) for point in points[:: -(-len(points) // 9)]])
        if action == "split" and found[0]:
            number[(number == found[0]) & (time >= points[0, 2] - 1)] = number.max() + 1
        elif action == "join" and found.all():
            shared = (number == found[1]) & np.isin(time, time[number == found[0]])
            number[number == found[1]] = found[0]
            number[shared & (found[0] != found[1])] = 0  # A track has one target in a frame.
        elif action == "reject":
            for each in np.unique(found):
                own = np.c_[xy, time][number == each]
                if each and np.median(_distances(own, points)) <= _NEAR:
                    number[number == each] = 0
    return tracked.assign(track=pd.Series(number, tracked.index, "Int64").mask(number == 0))
