import numpy as np
import pytest
import xarray as xr
from support.grids import flat, grid

from sonarlab import echogram as eg
from sonarlab.model import InputError


def over_a_seabed(line, floor=None):
    """Limit 100 m of -70 dB water, with a loud seabed just under the line or at `floor`."""
    floor = np.broadcast_to(line + 0.5 if floor is None else floor, line.shape)
    sv = np.where((np.arange(200) + 0.5) * 0.5 > floor[:, None], -20, -70)
    return eg.limit(grid(sv), far=line)


def blank(survey):
    return np.flatnonzero(survey.Sv[0].isnull().all("range")).tolist()


def test_limits_only_narrow_and_leave_the_samples():
    survey = grid(flat(3, 200, -70))
    water = eg.limit(eg.limit(survey, near=5, far=50.0), near=2.0, far=np.array([40, 60, 500.0]))
    assert water.near_range.values.tolist() == [5, 5, 5]
    assert water.far_range.values.tolist() == [40, 50, 50]
    xr.testing.assert_equal(water.Sv, survey.Sv)


def test_a_short_gap_takes_the_nearer_side():
    line = np.r_[[np.nan] * 2, [60.0] * 20, [np.nan] * 10, [50.0] * 20]
    water = over_a_seabed(line, 61)
    assert water.far_range.values.tolist() == [60] * 22 + [50] * 30
    assert blank(water) == []


@pytest.mark.parametrize("after", [30, 0])
def test_a_lost_seabed_is_no_data_and_is_never_integrated(after):
    water = over_a_seabed(np.r_[[50.0] * 30, [np.nan] * 40, [50.0] * after], 50.5)
    assert blank(water) == list(range(30, 70))
    cell = eg.integrate(water, interval=eg.PingCount(100), layer=100.0).squeeze()
    assert (cell.NASC, cell.coverage) == pytest.approx((215.5, 1 - 40 / (70 + after)), abs=0.01)


@pytest.mark.parametrize(
    "line",
    [
        np.r_[np.linspace(60, 99, 30), [np.nan] * 40, np.linspace(99, 60, 30)],
        np.r_[[50.0] * 30, [np.nan] * 70],
        np.full(100, np.nan),
    ],
    ids=["a trench", "a cliff", "the ocean"],
)
def test_pings_with_no_seabed_in_range_count_in_full(line):
    water = over_a_seabed(line)
    assert blank(water) == []
    assert (water.far_range[30:70] == 100).all()


def test_a_line_from_the_whole_survey_serves_a_slice_and_may_differ_by_channel():
    survey = grid([flat(20, 200, -70)] * 2)
    line = xr.DataArray(
        [np.arange(20.0) + 10, np.arange(20.0) + 30],
        survey.Sv[..., 0].drop_vars("range").coords,
        ("channel", "ping_time"),
    )
    assert eg.limit(
        survey.isel(channel=[1], ping_time=slice(5, 7)), far=line
    ).far_range.values.tolist() == [[35, 36]]


def test_wrong_lines_and_masks_are_refused():
    survey = grid(flat(20, 200, -70))
    with pytest.raises(InputError, match=r"seabed.seabed_range"):
        eg.limit(survey, far=eg.find_seabed(survey))
    with pytest.raises(InputError, match="each of 20 pings"):
        eg.limit(survey, far=[1, 2])
    with pytest.raises(InputError, match="other pings"):
        eg.keep(survey, survey.Sv[:, :5] > 0)
    with pytest.raises(InputError, match="boolean"):
        eg.keep(survey, survey.Sv)


def test_a_pinnacle_in_a_short_gap_is_no_data():
    floor = np.r_[[60.5] * 22, [45] * 3, [60.5] * 22]
    assert blank(over_a_seabed(np.r_[[60.0] * 20, [np.nan] * 7, [60.0] * 20], floor)) == [
        22,
        23,
        24,
    ]
