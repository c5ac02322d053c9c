"""Boxes on pictures of an echogram, as VoTT, YOLO and COCO keep them."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal
from urllib.parse import unquote

import numpy as np
import pandas as pd
import shapely
import xarray as xr
import yaml
from geopandas.array import from_shapely

from ..model.errors import InputError
from ..model.files import PathLike, atomic
from ..model.tables import computed
from ..model.time import milliseconds
from .tables import bounded

_PLACES, _VERSION, _WIDTH = "pictures.json", 1, 512
_NUMBER = re.compile(r"(?<!\d)\d{6}(?!\d)")  # Other tools add to an image's name.
_CLASS_FILES = ("classes.txt", "obj.names", "data.yaml")

type Box = tuple[str, str, float, float, float, float]
"""A picture's name, a class, and the left, top, width and height in pixels."""


def _cut(pictures: xr.DataArray, objects: pd.DataFrame) -> Iterator[Box]:
    """Give the part of each object that each image shows."""
    time, spacing = milliseconds(pictures["time"].values), 2 * float(pictures["range"][0])
    for label, outline in zip(objects["class"].astype(str), objects["outline"], strict=True):
        start, top, end, bottom = outline.bounds
        left, right = np.interp([start, end], time, np.arange(time.size) + 0.5).tolist()
        draft = np.interp(start, time, pictures["transducer_depth"].values)
        rows = np.clip((np.array([top, bottom]) - draft) / spacing, 0, pictures.sizes["range"])
        for number in range(int(left) // _WIDTH, int(right) // _WIDTH + 1):
            x, stop = np.clip(np.array([left, right]) - number * _WIDTH, 0, _WIDTH).tolist()
            if stop > x and rows[1] > rows[0]:
                yield f"{number + 1:06}", label, x, rows[0], stop - x, rows[1] - rows[0]


def _write_yolo(out: Path, sizes: dict[str, Any], classes: list[str], boxes: list[Box]) -> None:
    lines = dict.fromkeys(sizes, "")
    for name, label, x, y, width, height in boxes:
        shares = np.array([x + width / 2, y + height / 2, width, height]) / np.tile(sizes[name], 2)
        lines[name] += f"{classes.index(label)} {' '.join(f'{each:.6f}' for each in shares)}\n"
    (out / "labels").mkdir()
    for name, text in lines.items():
        (out / f"labels/{name}.txt").write_text(text)
    (out / "classes.txt").write_text("".join(f"{' '.join(c.split())}\n" for c in classes), "utf-8")


def _write_coco(out: Path, sizes: dict[str, Any], classes: list[str], boxes: list[Box]) -> None:
    images = [
        {"id": int(name), "file_name": f"{name}.png", "width": width, "height": height}
        for name, (width, height) in sizes.items()
    ]
    notes = [
        {"id": number, "image_id": int(name), "category_id": classes.index(label) + 1}
        | {"bbox": box, "area": box[2] * box[3], "iscrowd": 0}
        for number, (name, label, *box) in enumerate(boxes, 1)
    ]
    categories = [{"id": number, "name": name} for number, name in enumerate(classes, 1)]
    saved = {"images": images, "annotations": notes, "categories": categories}
    (out / "annotations.json").write_text(json.dumps(saved))


def write_boxes(
    pictures: xr.DataArray,
    objects: Any,
    folder: PathLike,
    *,
    kind: Literal["yolo", "coco"] = "yolo",
    classes: Sequence[str] = (),
) -> None:
    """Write an echogram as PNG images, and objects as boxes on them, for other tools.

    Parameters
    ----------
    pictures : xarray.DataArray
        As `sl.echogram.along_track` gives. It is cut into images 512 pixels wide.
    objects : table or None
        With an `outline` and a `class`. One that crosses two images is a box in each.
    folder : path
        A new one, for ``images``; ``labels`` and ``classes.txt``, or ``annotations.json``; and
        ``pictures.json``, by which `read_boxes` turns pixels back into times and depths.
    kind : {"yolo", "coco"}
    classes : sequence of str, optional
        Those to number first, such as a detector's, so that several exports agree.

    Examples
    --------
    >>> made = sl.simulate.log(metres=200, depth=7)
    >>> write_boxes(sl.echogram.along_track(made.survey), made.objects, folder / "boxes")
    >>> len(read_boxes(folder / "boxes")) == len(made.objects)
    True
    """
    import cv2

    if kind not in ("yolo", "coco") or "distance" not in getattr(pictures, "dims", ()):
        raise InputError("Give what sl.echogram.along_track makes, and the kind 'yolo' or 'coco'.")
    if Path(folder).expanduser().exists():
        raise FileExistsError(f"{folder} exists, and may hold someone's boxes. Give a new folder.")
    boxes = (
        [] if objects is None else list(_cut(pictures, computed(objects).dropna(subset="class")))
    )
    names = list(dict.fromkeys([*classes, *sorted({box[1] for box in boxes})]))
    places, sizes = {}, {}
    with atomic(folder) as out:
        (out / "images").mkdir(parents=True)
        for number, first in enumerate(range(0, pictures.sizes["distance"], _WIDTH), 1):
            own, name = pictures.isel(distance=slice(first, first + _WIDTH)), f"{number:06}"
            levels = np.nan_to_num(own.values).round().astype(np.uint8)
            (out / f"images/{name}.png").write_bytes(cv2.imencode(".png", levels)[1].data)
            time, draft = milliseconds(own["time"].values), float(own["transducer_depth"].mean())
            places[name], sizes[name] = {"time": time.tolist(), "depth": draft}, levels.shape[::-1]
        (_write_yolo if kind == "yolo" else _write_coco)(out, sizes, names, boxes)
        rows = {"spacing": 2 * float(pictures["range"][0]), "height": pictures.sizes["range"]}
        (out / _PLACES).write_text(
            json.dumps({"sonarlab_pictures": _VERSION, **rows, "images": places})
        )


def _image_of(name: str) -> str:
    return found[0] if (found := _NUMBER.search(re.split(r"[\\/]", unquote(name))[-1])) else name


def _yolo_classes(folder: Path) -> list[str]:
    paths = (up / name for up in (folder, *folder.absolute().parents[:2]) for name in _CLASS_FILES)
    if (path := next(filter(Path.exists, paths), None)) is None:
        raise ValueError(f"it has none of {_CLASS_FILES} to name the classes")
    text = bounded(path).read_text("utf-8-sig")
    if path.suffix != ".yaml":
        return [line.strip() for line in text.splitlines() if line.strip()]
    names = yaml.safe_load(text)["names"]
    return [str(names[number]) for number in range(len(names))]


def _read_yolo(folder: Path, places: dict[str, Any]) -> Iterator[Box]:
    if not (paths := sorted(p for p in folder.rglob("*.txt") if _NUMBER.search(p.name))):
        raise ValueError("it has no text file named after an image")
    classes = _yolo_classes(folder)
    for path in paths:
        name = _image_of(path.name)
        size = len(places["images"][name]["time"]), places["height"]
        for line in filter(str.strip, bounded(path).read_text("utf-8-sig").splitlines()):
            label, *numbers = line.split()
            if len(numbers) in (4, 5):  # A fifth is a score.
                middle, sides = np.array(numbers[:4], float).reshape(2, 2) * size
                corner = middle - sides / 2
            else:
                ring = np.array(numbers, float).reshape(-1, 2) * size
                corner, sides = ring.min(axis=0), np.ptp(ring, axis=0)
            if not (corner + sides / 2 <= size).all():
                raise ValueError(f"{path.name} is not in shares of the image: {line}")
            yield name, classes[int(label)], *corner, *sides  # type: ignore[misc]


def _read_json(saved: dict[str, Any]) -> Iterator[Box]:
    if "annotations" in saved:
        names = {each["id"]: each["file_name"] for each in saved["images"]}
        classes = {each["id"]: each["name"] for each in saved["categories"]}
        for each in saved["annotations"]:
            yield _image_of(names[each["image_id"]]), classes[each["category_id"]], *each["bbox"]  # type: ignore[misc]
        return
    for asset in saved["assets"].values() if "assets" in saved else [saved]:
        for region in asset["regions"]:
            box = (region["boundingBox"][key] for key in ("left", "top", "width", "height"))
            yield _image_of(asset["asset"]["name"]), next(iter(region["tags"]), None), *box  # type: ignore[misc]


def _placed(boxes: Iterator[Box], places: dict[str, Any]) -> list[list[Any]]:
    """Give [class, start, top, end, bottom], with the boxes that an image's edge cut joined."""
    rows, at_edge = [], dict[int, list[Any]]()
    for name, given, x, y, width, height in sorted(boxes, key=lambda box: box[0]):
        if not (np.isfinite([x, y, width, height]).all() and min(width, height) >= 0):
            raise ValueError(f"a box on image {name} is {[x, y, width, height]}")
        own, label = places["images"][name], " ".join(str(given or "").split()) or None
        start, end = np.interp([x, x + width], np.arange(len(own["time"])) + 0.5, own["time"])
        top, bottom = own["depth"] + places["spacing"] * np.array([y, y + height])
        before = at_edge.get(int(name) - 1, []) if x < 1 else []
        row = next((r for r in before if r[0] == label and r[2] < bottom and top < r[4]), None)
        if row is None:
            rows.append(row := [label, start, top, end, bottom])
        row[2:] = min(row[2], top), end, max(row[4], bottom)
        if x + width > _WIDTH - 1:
            at_edge.setdefault(int(name), []).append(row)
    return rows


def read_boxes(folder: PathLike, boxes: PathLike | None = None) -> pd.DataFrame:
    """Read boxes that were drawn on the images that `write_boxes` wrote.

    Parameters
    ----------
    folder : path
        What `write_boxes` wrote.
    boxes : path, optional
        A COCO file, VoTT's JSON export, or a folder with YOLO's text files under it and
        ``classes.txt``, ``obj.names`` or ``data.yaml``. By default the folder's own.

    Returns
    -------
    pandas.DataFrame
        With each box's `class` and `outline`, for `sl.nets.Detector.fit`.

    Examples
    --------
    >>> made = sl.simulate.log(metres=90, depth=7)
    >>> write_boxes(sl.echogram.along_track(made.survey), made.objects, folder / "c", kind="coco")
    >>> list(read_boxes(folder / "c"))
    ['class', 'outline']
    """
    folder = Path(folder).expanduser()
    own = "labels" if (folder / "labels").is_dir() else "annotations.json"
    path = Path(boxes or folder / own).expanduser()
    try:
        places = json.loads(bounded(folder / _PLACES).read_text())
        if places["sonarlab_pictures"] != _VERSION:
            raise ValueError("it needs a newer sonarlab")
        if path.is_dir():
            rows = _placed(_read_yolo(path, places), places)
        else:
            rows = _placed(_read_json(json.loads(bounded(path).read_bytes())), places)
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        RecursionError,
        yaml.YAMLError,
    ) as error:
        raise InputError(
            f"{path} does not hold VoTT, YOLO or COCO boxes on the images of {folder} ({error!r}). "
            "Keep the images' numbers and sizes."
        ) from None
    outlines = [shapely.MultiPolygon([shapely.box(*row[1:])]) for row in rows]
    classes = pd.array([row[0] for row in rows], "str")
    return pd.DataFrame({"class": classes, "outline": from_shapely(outlines)})
