"""From the channels of fish-finder logs to one echogram."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr
from scipy import ndimage

from ...model.echogram import ACOUSTICS, ATTRS
from ...model.errors import DataWarning, InputError
from ...model.time import SECOND, nanoseconds
from ...model.track import true_fixes, wrap
from ..assemble import assemble
from ..recording import FIX, RECORD, Recording, Samples, settings_table, table
from ..regrid import common_axis
from ..sources import LOG, File
from .frames import Channel, Log
from .humminbird import read_humminbird
from .lowrance import read_lowrance

_LOGGED = {"logged_depth": "depth", "temperature": "temperature", "speed": "speed"}
_SPAN = 2**25  # Bytes read at once.


def is_log_file(file: object) -> bool:
    """Tell a fish finder's log by its name; its content tells the rest."""
    return isinstance(file, File) and bool(LOG.search(file.path))


@dataclass(frozen=True)
class _Reader:
    files: list[File]
    settings: np.ndarray

    def __call__(self, records: np.ndarray) -> Samples:
        own, position = self.settings[records["setting"]], records["position"]
        levels = np.full((own.size, own["count"].max()), np.nan, np.float32)
        for rows in np.split(np.arange(own.size), np.flatnonzero(np.diff(position // _SPAN)) + 1):
            first = int(position[rows].min())
            data = self.files[own["channel"][0]].read(
                first, int((position + own["count"])[rows].max())
            )
            for count in np.unique(own["count"][rows]).tolist():
                some = rows[own["count"][rows] == count]
                levels[some, :count] = np.lib.stride_tricks.sliding_window_view(data, count)[
                    position[some] - first
                ]
        return Samples(levels, own["start"], own["spacing"])


def _chosen(log: Log, wanted: Sequence[int] | None, name: str) -> list[Channel]:
    """Give the channels asked for; or those that look down, one at each frequency."""
    present = [each for each in log.channels if each.frames.size]
    down = {each.frequency: each for each in reversed(present) if each.looks_down}
    chosen = [
        each
        for each in present
        if (down.get(each.frequency) is each if wanted is None else each.number in wanted)
    ]
    if not chosen or len(chosen) < len({*(wanted or ())}):
        has = {each.number: each.name for each in present} or "no whole ping"
        raise InputError(f"{name} has {has}. Give channels= from those, or another log.")
    return chosen


def _partners(time: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Pair another channel's pings in order if there are about as many, or else by time."""
    if abs(other.size - time.size) <= 1:
        return np.arange(time.size).clip(max=other.size - 1)
    return np.rint(
        np.interp(time - time[0], np.maximum.accumulate(other) - time[0], np.arange(other.size))
    ).astype(int)


def _smooth_track(frames: np.ndarray) -> np.ndarray:
    """Turn positions that step, in whole metres and once a second or so, into a smooth track."""
    time = np.maximum.accumulate(frames["time"])
    north = frames["latitude"]
    east = frames["longitude"]
    is_new = np.r_[
        True, (np.diff(north) != 0) | (np.diff(east) != 0) | (np.diff(time // (30 * SECOND)) > 0)
    ]
    fresh = np.flatnonzero(is_new & np.isfinite(north))
    fresh = fresh[true_fixes(time[fresh], north[fresh], east[fresh])] if fresh.size else fresh
    if fresh.size < 3:
        return table(
            FIX, fresh.size, time=time[fresh], latitude=north[fresh], longitude=east[fresh]
        )
    # Time and place are averaged alike, so a straight course stays straight across any gap.
    points = np.c_[time[fresh] - time[0], north[fresh], np.unwrap(east[fresh], period=360)]
    side = min(
        fresh.size - 1, int(np.clip(2 * SECOND / max(np.median(np.diff(points[:, 0])), 1), 1, 20))
    )
    mean = ndimage.uniform_filter1d(
        np.pad(points, [(side, side), (0, 0)], "reflect", reflect_type="odd"), 2 * side + 1, axis=0
    )[side:-side]
    spans = np.pad(points[:, 0], side, "edge")
    points = np.where((spans[2 * side :] - spans[: -2 * side] < 20 * SECOND)[:, None], mean, points)
    points = points[np.unique(points[:, 0].astype(np.int64), return_index=True)[1]]
    return table(
        FIX,
        len(points),
        time=points[:, 0].astype(np.int64) + time[0],
        latitude=points[:, 1],
        longitude=wrap(points[:, 2]),
    )


def _recording(log: Log, channels: list[Channel], name: str) -> Recording:
    time, settings = channels[0].frames["time"], list[np.ndarray]()
    records = np.zeros((time.size, len(channels)), RECORD)
    for number, channel in enumerate(channels):
        rows = _partners(time, channel.frames["time"]) if number else slice(None)
        start, spacing, count = (
            channel.frames[each][rows] for each in ("start", "spacing", "count")
        )
        is_new = np.r_[
            True, (np.diff(start) != 0) | (np.diff(spacing) != 0) | (np.diff(count) != 0)
        ]
        own = records[:, number]
        own["time"] = time
        own["position"] = channel.frames["position"][rows]
        own["setting"] = sum(map(len, settings)) + is_new.cumsum() - 1
        values = {
            "start": start[is_new].astype(float),
            "spacing": spacing[is_new].astype(float),
            "count": count[is_new],
        }
        settings.append(settings_table(int(is_new.sum()), channel=number, **values))
    names = [
        (f"{each.name} {each.frequency / 1e3:g} kHz".removesuffix(" nan kHz"), each.frequency)
        for each in channels
    ]
    reader = _Reader([each.file for each in channels], np.concatenate(settings))
    notes = log.notes + ["has no date, so its times count from 1970"] * (not log.is_dated)
    return Recording(
        name,
        log.instrument,
        names,
        reader.settings,
        records.ravel(),
        reader,
        _smooth_track(channels[0].frames),
        notes,
    )


def open_logs(
    files: Sequence[File],
    channels: Sequence[int] | None,
    spacing: float | None,
    log_spacing: float | None,
    transducer_depth: float | None,
) -> xr.Dataset:
    """Open logs as one lazy echogram of `intensity`. Undated ones are put one after another."""
    recordings, logged, failures, end = [], [], [], None
    for file in files:
        try:
            log = (
                read_humminbird(file, log_spacing)
                if file.path[-4:].lower() == ".dat"
                else read_lowrance(file)
            )
            chosen = _chosen(log, channels, str(file))
        except InputError as error:
            failures.append(error)
            continue
        if not log.is_dated:
            shift = 0 if end is None else end + 3600 * SECOND - chosen[0].frames["time"][0]
            for each in chosen:
                each.frames["time"] += shift
            end = chosen[0].frames["time"].max()
        recordings.append(_recording(log, chosen, str(file)))
        logged.append(chosen[0].frames[["time", *_LOGGED.values()]])
    if not recordings:
        raise failures[0]
    for text in (left_out := [f"left out a file: {error}" for error in failures]):
        warnings.warn(text, DataWarning, stacklevel=3)
    axis = common_axis(np.concatenate([each.settings for each in recordings]), spacing)
    survey = assemble(recordings, axis, transducer_depth=transducer_depth, repairs=left_out)
    survey = survey.drop_vars(ACOUSTICS).rename(Sv="intensity")
    survey["intensity"].attrs = ATTRS["intensity"]
    frames = np.concatenate(logged)
    order = frames["time"].argsort(kind="stable")
    rows = order[
        np.searchsorted(frames["time"][order], nanoseconds(survey["ping_time"].values)).clip(
            max=order.size - 1
        )
    ]
    for name, field in _LOGGED.items():
        values = frames[field][rows].astype(float)
        survey[name] = (
            "ping_time",
            np.where((values > 0) | (field != "depth"), values, np.nan),
            ATTRS[name],
        )
    return survey
