"""Frames as image files, and the note beside them that says where their pixels lie."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from ...model.cube import Grid
from ...model.errors import InputError
from ...model.files import atomic
from .clips import Clip, Options, Unstated, time_in_name

GRID, _VERSION = "grid.json", 1


def _decoded(path: Path, options: Options) -> np.ndarray:
    import cv2

    data = np.fromfile(path, np.uint8)
    if (
        not data.size
        or (picture := cv2.imdecode(data, cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH)) is None
    ):
        raise InputError(f"{path} is not a whole image. Export it again, or move it away.")
    if picture.dtype != np.uint8:
        raise InputError(f"{path} has over 8 bits. Export it with 8, at the scale that suits it.")
    return options.grey(picture)


def _frames(
    path: Path, options: Options, grid: Grid, _start: int, _stop: int
) -> Iterator[np.ndarray]:
    if (frame := _decoded(path, options)).shape != grid.shape:
        raise InputError(
            f"{path} is {frame.shape} pixels, and the first image {grid.shape}. Move it away."
        )
    yield frame


def _saved_grid(path: Path) -> Grid:
    try:
        saved = json.loads(path.read_text())
        if saved["sonarlab_grid"] != _VERSION:
            raise ValueError("it needs a newer sonarlab")
        return Grid(
            np.array(saved["rows"], float), np.array(saved["columns"], float), saved["is_polar"]
        )
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} cannot be read: {error}. Remove it, and give scale=.") from None


def read_image(path: Path, options: Options, like: Grid | None = None) -> Clip:
    """Index one image. Only the first of a folder, which has no `like`, is opened."""
    if (is_first := like is None) and (note := path.with_name(GRID)).exists():
        like = _saved_grid(note)
    grid = like or options.grid(path, *_decoded(path, options).shape)
    dated = None if options.frame_rate else time_in_name(path)
    if dated is None and not options.frame_rate:
        raise (Unstated if is_first else InputError)(
            f"{path} has no time in its name, such as 2024-06-01_08-00-05.200. "
            "Give frame_rate= (--frame-rate) in frames a second."
        )
    frames, step = partial(_frames, path, options, grid), round(1e9 / (options.frame_rate or 1))
    return Clip(path, "images", grid, np.array([dated or 0]), frames, dated is not None, step)


def stamp(time: int) -> str:
    """Give nanoseconds since 1970 as a name that sorts, and that `time_in_name` reads."""
    return str(np.datetime64(time, "ns")).replace(":", "-")


def write_image(folder: Path, time: int, frame: np.ndarray, grid: Grid) -> None:
    """Add a frame to a folder that `open_cube` reads. It is there whole or not at all."""
    import cv2

    if not (folder / GRID).exists():
        axes = {"rows": grid.rows.tolist(), "columns": grid.columns.tolist()}
        with atomic(folder / GRID) as draft:
            draft.write_text(
                json.dumps({"sonarlab_grid": _VERSION, "is_polar": grid.is_polar, **axes})
            )
    with atomic(folder / f"{stamp(time)}.png", overwrite=True) as draft:
        draft.write_bytes(cv2.imencode(".png", frame)[1].data)
