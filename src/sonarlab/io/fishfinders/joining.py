"""From the channels of fish-finder logs to one echogram."""

import itertools
import warnings
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from ...model.echogram import ACOUSTICS, ATTRS, DIMS
from ...model.errors import DataWarning, InputError
from ...model.time import SECOND, nanoseconds
from ...model.track import true_fixes, wrap
from ..assemble import assemble
from ..recording import FIX, RECORD, Recording, Samples, count, settings_table, table
from ..regrid import common_axis
from ..sources import LOG, File
from .frames import Channel, Log
from .humminbird import read_humminbird
from .lowrance import read_lowrance

_DEEPEST = 11_000.0  # m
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
            for size in np.unique(own["count"][rows]).tolist():
                some = rows[own["count"][rows] == size]
                levels[some, :size] = sliding_window_view(data, size)[position[some] - first]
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


def _without_strays(frames: np.ndarray) -> np.ndarray:
    """Leave out frames whose time or range is far from that of the frames on both sides."""
    if frames.size < 5:
        return frames
    seconds = (frames["time"] - frames["time"][frames.size // 2]) / SECOND
    spacing = np.log2(frames["spacing"])
    late, coarse = (abs(x - ndimage.median_filter(x, 5, mode="mirror")) for x in (seconds, spacing))
    return frames[(late < 30 + 4 * np.median(np.diff(seconds))) & (coarse < 1.5)]


def _date(log: Log, chosen: list[Channel], taken: set[int]) -> None:
    """Give an undated log a day of 1970 by its content, so that its labels fit no other."""
    day = zlib.crc32(chosen[0].file.read(0, 4096).tobytes()) % 365
    day = next(each for each in itertools.count(day) if each not in taken)
    taken.add(day)
    for each in chosen:
        each.frames["time"] += day * 86_400 * SECOND
    log.notes.append("has no date, so it is given a made-up one in 1970")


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
        start, spacing, size = (
            channel.frames[each][rows] for each in ("start", "spacing", "count")
        )
        is_new = np.r_[True, (np.diff(start) != 0) | (np.diff(spacing) != 0) | (np.diff(size) != 0)]
        own = records[:, number]
        own["time"] = time
        own["position"] = channel.frames["position"][rows]
        own["setting"] = sum(map(len, settings)) + is_new.cumsum() - 1
        values = {
            "start": start[is_new].astype(float),
            "spacing": spacing[is_new].astype(float),
            "count": size[is_new],
        }
        settings.append(settings_table(int(is_new.sum()), channel=number, **values))
    names = [
        (f"{each.name} {each.frequency / 1e3:g} kHz".removesuffix(" nan kHz"), each.frequency)
        for each in channels
    ]
    reader = _Reader([each.file for each in channels], np.concatenate(settings))
    return Recording(
        name,
        log.instrument,
        names,
        reader.settings,
        records.ravel(),
        reader,
        _smooth_track(channels[0].frames),
        log.notes,
    )


def open_logs(
    files: Sequence[File],
    channels: Sequence[int] | None,
    spacing: float | None,
    log_spacing: float | None,
    transducer_depth: float | None,
) -> xr.Dataset:
    """Open logs as one lazy echogram of `intensity`."""
    recordings, logged, failures, days = [], [], [], set[int]()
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
        for each in chosen:
            before, each.frames = each.frames.size, _without_strays(each.frames)
            if strays := before - each.frames.size:
                log.notes.append(f"has {count(strays, 'ping')} of a wild time or range, left out")
            if wild := np.count_nonzero(is_wild := each.frames["depth"] > _DEEPEST):
                each.frames["depth"][is_wild] = np.nan
                log.notes.append(f"has {count(wild, 'logged depth')} beyond any sea, left out")
        if not log.is_dated:
            _date(log, chosen, days)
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
    whose = np.repeat(np.arange(len(logged)), [each.size for each in logged])[rows]
    has = [
        [name in dict(each.channels) for each in recordings] for name in survey["channel"].values
    ]
    return survey if np.all(has) else survey.assign(logged=(DIMS[:2], np.array(has)[:, whose]))
