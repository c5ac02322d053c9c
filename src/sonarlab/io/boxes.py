"""Boxes on pictures of an echogram, as VoTT, YOLO and COCO keep them."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal
from urllib.parse import unquote

import numpy as np
import pandas as pd
import shapely
import xarray as xr
from geopandas.array import from_shapely

from ..model.errors import InputError
from ..model.files import PathLike, atomic
from ..model.tables import computed
from ..model.time import milliseconds
from .tables import existing

_PLACES, _VERSION, _WIDTH = "pictures.json", 1, 512

type Box = tuple[str, str, float, float, float, float]
"""A picture's name, a class, and the left, top, width and height in pixels."""


def write_boxes(
    pictures: xr.DataArray,
    objects: Any,
    folder: PathLike,
    *,
    kind: Literal["yolo", "coco"] = "yolo",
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

    Examples
    --------
    >>> made = sl.simulate.log(metres=90, depth=7)
    >>> write_boxes(sl.echogram.along_track(made.survey), made.objects, folder / "boxes")
    >>> len(read_boxes(folder / "boxes")) == len(made.objects)
    True
    """
    import cv2

    if kind not in ("yolo", "coco") or "distance" not in getattr(pictures, "dims", ()):
        raise InputError("Give what sl.echogram.along_track makes, and the kind 'yolo' or 'coco'.")
    objects = (
        pd.DataFrame({"outline": [], "class": []})
        if objects is None
        else computed(objects).dropna(subset="class")
    )
    classes, time = sorted(set(objects["class"].astype(str))), milliseconds(pictures["time"].values)
    spacing, height = 2 * float(pictures["range"][0]), pictures.sizes["range"]
    start, top, end, bottom = (
        shapely.bounds(np.asarray(objects["outline"], object)).reshape(-1, 4).T
    )
    draft = np.interp(start, time, pictures["transducer_depth"].values)
    places = {}
    images = []
    notes = list[Any]()
    left, right = (np.interp(each, time, np.arange(time.size) + 0.5) for each in (start, end))
    corners = np.c_[left, (top - draft) / spacing, right, (bottom - draft) / spacing]
    with atomic(folder) as out:
        for part in ("images", "labels")[: 1 + (kind == "yolo")]:
            (out / part).mkdir(parents=True)
        for number, first in enumerate(range(0, time.size, _WIDTH), 1):
            own, name = pictures.isel(distance=slice(first, first + _WIDTH)), f"{number:06}"
            (out / f"images/{name}.png").write_bytes(
                cv2.imencode(".png", np.nan_to_num(own.values).round().astype(np.uint8))[1].data
            )
            size = np.array([own.sizes["distance"], height])
            places[name] = {
                "time": time[first:][:_WIDTH].tolist(),
                "depth": float(own["transducer_depth"].mean()),
            }
            images.append(
                {"id": number, "file_name": f"{name}.png", "width": int(size[0]), "height": height}
            )
            cut, lines = (corners - [first, 0, first, 0]).clip(0, np.tile(size, 2)), []
            for row in np.flatnonzero((cut[:, 2:] > cut[:, :2]).all(axis=1)):
                label = classes.index(str(objects["class"].iloc[row]))
                corner = cut[row, :2]
                sides = cut[row, 2:] - cut[row, :2]
                lines.append(
                    " ".join(
                        [
                            str(label),
                            *(
                                f"{each:.6f}"
                                for each in np.r_[corner + sides / 2, sides] / np.tile(size, 2)
                            ),
                        ]
                    )
                    + "\n"
                )
                note = {
                    "id": len(notes) + 1,
                    "image_id": number,
                    "category_id": label + 1,
                    "iscrowd": 0,
                }
                notes.append(note | {"bbox": [*corner, *sides], "area": sides.prod()})
            if kind == "yolo":
                (out / f"labels/{name}.txt").write_text("".join(lines))
        if kind == "yolo":
            (out / "classes.txt").write_text(
                "".join(" ".join(name.split()) + "\n" for name in classes), "utf-8"
            )
        else:
            categories = [{"id": number, "name": name} for number, name in enumerate(classes, 1)]
            (out / "annotations.json").write_text(
                json.dumps({"images": images, "annotations": notes, "categories": categories})
            )
        (out / _PLACES).write_text(
            json.dumps(
                {
                    "sonarlab_pictures": _VERSION,
                    "spacing": spacing,
                    "height": height,
                    "images": places,
                }
            )
        )


def _yolo(folder: Path, places: dict[str, Any]) -> Iterator[Box]:
    names = next(
        path
        for path in (folder / "classes.txt", folder.parent / "classes.txt")
        if path.exists() or path.parent != folder
    )
    classes = [
        line.strip() for line in existing(names).read_text("utf-8-sig").splitlines() if line.strip()
    ]
    for path in sorted(set(folder.glob("*.txt")) - {names}):
        size = np.array([len(places["images"][path.stem]["time"]), places["height"]] * 2)
        for line in filter(str.strip, existing(path).read_text("utf-8-sig").splitlines()):
            label, *numbers = line.split()
            x, y, width, height = np.array(numbers[:4], float) * size
            yield path.stem, classes[int(label)], x - width / 2, y - height / 2, width, height


def _json(saved: dict[str, Any]) -> Iterator[Box]:
    if "annotations" in saved:
        names, classes = (
            {each["id"]: each[key] for each in saved[part]}
            for part, key in (("images", "file_name"), ("categories", "name"))
        )
        for each in saved["annotations"]:
            yield names[each["image_id"]], classes[each["category_id"]], *each["bbox"]
        return
    for asset in saved["assets"].values() if "assets" in saved else [saved]:
        for region in asset["regions"]:
            box = (region["boundingBox"][key] for key in ("left", "top", "width", "height"))
            yield unquote(asset["asset"]["name"]), next(iter(region["tags"]), None), *box  # type: ignore[misc]


def read_boxes(folder: PathLike, boxes: PathLike | None = None) -> pd.DataFrame:
    """Read boxes that were drawn on the images that `write_boxes` wrote.

    Parameters
    ----------
    folder : path
        What `write_boxes` wrote.
    boxes : path, optional
        A COCO file, VoTT's JSON export, or a folder of YOLO's text files with ``classes.txt`` in or
        beside it. By default the folder's own.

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
    path = Path(
        boxes or folder / ("labels" if (folder / "labels").is_dir() else "annotations.json")
    ).expanduser()
    classes, outlines = [], []
    try:
        places = json.loads(existing(folder / _PLACES).read_text())
        if places["sonarlab_pictures"] != _VERSION:
            raise ValueError("it needs a newer sonarlab")
        for name, label, left, top, width, height in (
            _yolo(path, places) if path.is_dir() else _json(json.loads(existing(path).read_bytes()))
        ):
            own = places["images"][Path(name.replace("\\", "/")).stem]
            start, end = np.interp(
                [left, left + width], np.arange(len(own["time"])) + 0.5, own["time"]
            )
            upper, lower = own["depth"] + places["spacing"] * np.array([top, top + height])
            classes.append(label)
            outlines.append(shapely.MultiPolygon([shapely.box(start, upper, end, lower)]))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{path} does not hold VoTT, YOLO or COCO boxes on the images of {folder} ({error!r}). "
            "Keep the images' names and sizes."
        ) from None
    return pd.DataFrame({"class": pd.array(classes, "str"), "outline": from_shapely(outlines)})
