import json

import numpy as np
import pytest
import shapely

import sonarlab as sl
from sonarlab.learn.boxes import overlap
from sonarlab.model import InputError


@pytest.fixture(scope="module")
def made():
    return sl.simulate.log(metres=400, depth=7, seed=2)


def bounds(table):
    return shapely.bounds(np.asarray(table["outline"], object))


@pytest.mark.parametrize("kind", ["yolo", "coco"])
def test_boxes_come_back(made, tmp_path, kind):
    sl.io.write_boxes(sl.echogram.along_track(made.survey), made.objects, tmp_path / "a", kind=kind)
    back = sl.io.read_boxes(tmp_path / "a")
    shared = overlap(bounds(made.objects)[:, None], bounds(back))
    assert len(back) == len(made.objects) and shared.max(axis=1).min() > 0.85
    assert back["class"][shared.argmax(axis=1)].tolist() == made.objects["class"].tolist()


def test_vott_pixels_become_metres_and_a_strange_image_is_named(made, tmp_path):
    pictures = sl.echogram.along_track(made.survey)
    sl.io.write_boxes(pictures, None, tmp_path / "a")
    box = {"left": 100.5, "top": 40, "width": 10, "height": 20}
    asset = {"asset": {"name": "000001.png"}, "regions": [{"tags": ["pike"], "boundingBox": box}]}
    (export := tmp_path / "export.json").write_text(json.dumps({"assets": {"f3": asset}}))
    [[start, top, _, bottom]] = bounds(back := sl.io.read_boxes(tmp_path / "a", export))
    assert (back["class"][0], top, bottom) == ("pike", 2.0, 3.0)
    assert start == pytest.approx(pictures.time.values[100].astype(int) / 1e6, abs=1)
    export.write_text(export.read_text().replace("000001", "other"))
    with pytest.raises(InputError, match=r"export\.json.*other"):
        sl.io.read_boxes(tmp_path / "a", export)


def test_a_yolo_dataset_as_other_tools_lay_it_out(made, tmp_path):
    sl.io.write_boxes(pictures := sl.echogram.along_track(made.survey), None, tmp_path / "a")
    (labels := tmp_path / "set/train/labels").mkdir(parents=True)
    (tmp_path / "set/data.yaml").write_text("names:\n  0: perch\n  1: pike\n")
    with pytest.raises(InputError, match="no text file"):
        sl.io.read_boxes(tmp_path / "a", tmp_path / "set")
    lines = "1 0.3 0.25 0.2 0.1\r\n\r\n0 0.2 0.2 0.4 0.2 0.3 0.3\r\n"
    (labels / "000002_png.rf.a1b2.txt").write_text(lines)
    back = sl.io.read_boxes(tmp_path / "a", tmp_path / "set")
    assert back["class"].tolist() == ["pike", "perch"]
    assert bounds(back)[0] == pytest.approx(bounds(back)[1], abs=1e-3)
    assert bounds(back)[0, 1] == pytest.approx(0.2 * 0.05 * pictures.sizes["range"])
