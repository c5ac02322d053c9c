"""Video, as a sonar's software exports it."""

import itertools
from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...model.errors import InputError
from ...model.files import PathLike, atomic
from .clips import Clip, Options, time_in_name

_LOCAL = {"protocol_whitelist": "file"}  # A playlist in disguise must not reach the network.


def _frames(
    path: Path, stamps: np.ndarray, keys: np.ndarray, options: Options, start: int, stop: int
) -> Iterator[np.ndarray]:
    """Decode from the last key frame. A frame that cannot be decoded repeats the next."""
    import av

    wanted, key = start, int(keys[max(np.searchsorted(keys, stamps[start], "right") - 1, 0)])
    with av.open(f"file:{path}", options=_LOCAL) as file:
        stream = file.streams.video[0]
        if key > stamps[0]:
            file.seek(key, stream=stream)
        for packet in file.demux(stream):
            try:
                decoded = packet.decode()
            except av.InvalidDataError:
                continue
            for frame in decoded:
                at = frame.dts if frame.pts is None else frame.pts
                while at is None or at >= stamps[wanted]:
                    kind = "gray" if frame.format.name == "gray" else "bgr24"
                    yield np.ascontiguousarray(options.grey(frame.to_ndarray(format=kind)))
                    if (wanted := wanted + 1) == stop:
                        return
                    if at is None:
                        break
    raise InputError(f"{path} cannot be decoded from frame {wanted} on. Export it again.")


def read_video(path: Path, options: Options, _like: Any = None) -> Clip:
    """Index a video without decoding it."""
    import av

    try:
        with av.open(f"file:{path}", options=_LOCAL) as file:
            stream = file.streams.video[0]
            packets = [
                (each.dts if each.pts is None else each.pts, each.is_keyframe)
                for each in file.demux(stream)
                if each.size and not (each.is_discard or each.is_corrupt)
            ]
            stamps, is_key = np.array(sorted(packets), np.int64).T
            unit, shape = stream.time_base, (stream.cctx.height, stream.cctx.width)
    except (av.FFmpegError, IndexError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} is not a video that can be read ({error}). Export it again."
        ) from None
    time = np.rint((stamps - stamps[0]) * (1e9 * float(unit or 0))).astype(np.int64)
    if options.frame_rate:
        time = np.rint(np.arange(stamps.size) * (1e9 / options.frame_rate)).astype(np.int64)
    step = int(np.median(np.diff(time))) if time.size > 1 else 10**8
    notes = [f"plays at {1e9 / max(step, 1):.4g} frames/s, taken as the sonar's rate"] * (
        not options.frame_rate
    )
    dated = None if options.start is not None else time_in_name(path)
    frames = partial(_frames, path, stamps, np.r_[stamps[0], stamps[is_key > 0]], options)
    grid = options.grid(path, *shape)
    return Clip(path, "video", grid, time + (dated or 0), frames, dated is not None, step, notes)


def write_video(
    pictures: Iterable[np.ndarray], path: PathLike, rate: float, overwrite: bool
) -> None:
    """Write red, green and blue pictures of even sides as H.264."""
    import av

    pictures = iter(pictures)
    first = next(pictures)
    with atomic(path, overwrite=overwrite) as draft, av.open(str(draft), "w", format="mp4") as file:
        stream: Any = file.add_stream("h264", Fraction(rate).limit_denominator(1000))
        stream.cctx.height, stream.cctx.width = first.shape[:2]
        for picture in itertools.chain([first], pictures):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        file.mux(stream.encode())
