"""No function takes a line of depth for one of range, or the reverse."""

import numpy as np
import pytest
import xarray as xr
from support.grids import nothing_computes

import sonarlab as sl
from sonarlab import echogram as eg
from sonarlab.model import DataWarning, InputError


@pytest.fixture(scope="module", params=["down", "up"])
def made(request):
    if request.param == "down":
        survey = sl.simulate.survey(pings=60, faults=False)
    else:
        survey = sl.simulate.mooring(days=1, pings=60).survey
    return survey, eg.find_seabed(survey)


def stored(line, folder):
    labels = sl.labels.Labels(folder / f"{line.name}.db")
    labels.edit_line(line)
    return labels.line_edits()[0]


def written(line, folder):
    sl.io.write_line(line, folder / f"{line.name}.evl")
    return sl.io.read_line(folder / f"{line.name}.evl")


TAKERS = {
    "far": lambda survey, line, _: eg.limit(survey, far=line).far_range,
    "near": lambda survey, line, _: eg.limit(survey, near=line).near_range,
    "range_at": lambda survey, line, _: sl.model.range_at(survey, line),
    "depth_at": lambda survey, line, _: sl.model.depth_at(survey, line),
    "nasc_between": lambda survey, line, _: eg.nasc_between(survey, 5.0, line),
    "dead_zone": lambda survey, line, _: eg.dead_zone(
        eg.limit(survey, far=45.0), line, interval=eg.PingCount(60)
    ),
    "soundings": lambda survey, line, _: sl.maps.soundings(survey, line)["depth"],
    "picture": lambda survey, line, _: sl.plot.echogram(survey, seabed=line).Curve.I.array()[:, 1],
    "viewer": lambda survey, line, _: sl.widgets.Echogram(survey, seabed=line).frame.nasc,
    "edit_line": lambda _, line, folder: stored(line, folder),
    "write_line": lambda _, line, folder: written(line, folder),
}


@pytest.mark.parametrize("taker", TAKERS)
def test_both_kinds_give_one_answer(made, taker, tmp_path):
    survey, seabed = made
    by_range, by_depth = (
        np.asarray(TAKERS[taker](survey, seabed[name], tmp_path), float)
        for name in ("seabed_range", "seabed_depth")
    )
    assert np.isfinite(by_range).any()
    np.testing.assert_allclose(by_range, by_depth, rtol=1e-6, atol=1e-6)


def test_a_line_from_a_file_is_depth_after_arithmetic(tmp_path):
    scene = sl.simulate.scene(pings=40, faults=False)
    line = written(scene.truth.seabed_depth, tmp_path)
    margin = xr.DataArray(np.full(40, 0.5), dims="ping_time")
    for far in (line - 0.5, line - margin, (line - 0.5).rename("bottom")):
        water = eg.limit(scene.survey, far=far)
        np.testing.assert_allclose(water.far_range, scene.truth.seabed_range - 0.5)


def test_a_line_converted_by_hand_is_not_converted_again(made, tmp_path):
    survey, seabed = made
    by_hand = (seabed.seabed_depth - survey.transducer_depth) / survey.depth_per_range
    with pytest.warns(DataWarning, match="taken as range"):
        water = eg.limit(survey, far=by_hand)
    np.testing.assert_allclose(water.far_range, eg.limit(survey, far=seabed.seabed_range).far_range)


def test_a_range_that_does_not_know_its_transducer_is_not_written(made, tmp_path):
    with pytest.raises(InputError, match="depth_at"):
        sl.io.write_line(made[1].seabed_range.reset_coords(drop=True), tmp_path / "line.evl")


def test_arithmetic_on_lazy_lines_computes_nothing(made):
    survey = made[0].chunk(ping_time=25)
    with nothing_computes():
        one, other = (eg.find_seabed(survey, frequency=f) for f in survey.channel.values[:2])
        assert (one.seabed_range - other.seabed_range).chunks


def test_a_pandas_series_of_depth_is_depth():
    survey = sl.simulate.survey(pings=5, heave=0.0)
    series = xr.full_like(survey.ping_time, 30.0, float).rename("depth").to_series()
    np.testing.assert_allclose(sl.echogram.limit(survey, far=series - 0.5).far_range, 24.5)
