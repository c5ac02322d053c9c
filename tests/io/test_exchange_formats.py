"""Echoview's CSV of Sv, and HAC."""

import contextlib
import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import sonarlab as sl
from sonarlab.model import DataWarning, InputError

HEADER = (
    "Ping_index, Distance_gps, Distance_vl, Ping_date, Ping_time, Ping_milliseconds, Latitude, "
    "Longitude, Depth_start, Depth_stop, Range_start, Range_stop, Sample_count"
)
SAMPLES = "-60.5,-999,-9.9e+37,-70"


def export(depths="4.75, 6.75"):
    rows = [
        f"{n}, 0, 0, 2020-05-01, 10:00:0{n}, 005.0, 45.0000{n}, -64.5, "
        f"{depths}, -0.25, 1.75, 4, {SAMPLES}"
        for n in range(3)
    ]
    return "\ufeff" + "\r\n".join([HEADER, *rows, ""])


def opened(folder, text, name="line_38kHz.sv.csv"):
    (folder / name).write_text(text, "utf-8", newline="")
    return sl.open_survey(folder / name).compute()


def test_an_export_has_its_axes_codes_and_frequency(tmp_path):
    survey = opened(tmp_path, export())
    np.testing.assert_array_equal(survey.Sv[0], [[-60.5, -np.inf, np.nan, -70]] * 3)
    np.testing.assert_allclose(survey.range, [0, 0.5, 1, 1.5])
    np.testing.assert_allclose(survey.transducer_depth, 5)
    assert survey.ping_time[1] == np.datetime64("2020-05-01T10:00:01.005")
    assert survey.frequency.item() == 38e3
    assert survey.latitude[2] == pytest.approx(45.00002)
    xr.testing.assert_equal(sl.open_survey(tmp_path).compute(), survey)


def test_an_export_that_looks_up(tmp_path):
    survey = opened(tmp_path, export("30.25, 28.25"))
    np.testing.assert_allclose(sl.model.depth_at(survey, 1.0), 29)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(", ", ",").replace(",", "\t").lower(),
        lambda text: text.replace("\r\n", ",,\n\n")[1:],
        lambda text: text.replace(SAMPLES, '"' + SAMPLES.replace(",", '","') + '"'),
    ],
    ids=["decimal commas", "tabs", "empty cells and rows", "quoted"],
)
def test_an_export_as_a_spreadsheet_saves_it(tmp_path, saved):
    clean = opened(tmp_path, export())
    xr.testing.assert_equal(opened(tmp_path, saved(export()), "b_38kHz.csv"), clean)


def test_a_cut_row_is_left_out_and_an_ambiguous_date_refused(tmp_path):
    with pytest.warns(DataWarning, match="1 row cut short"):
        assert opened(tmp_path, export()[:-12]).sizes["ping_time"] == 2
    with pytest.raises(InputError, match="dates such as"):
        opened(tmp_path, export().replace("2020-05-01", "01/05/2020"), "b.csv")


def test_the_real_export(real):
    path = next(real.glob("echofilter/*.csv"))
    theirs = pd.read_csv(path, header=None, skiprows=1).iloc[:, 13:].to_numpy("f4")
    survey = sl.open_survey(path)
    np.testing.assert_array_equal(survey.Sv[0], np.where(theirs < -1e30, np.nan, theirs))
    np.testing.assert_allclose(survey.range[[0, -1]], [0, 179.9686], atol=1e-3)


def test_the_real_hac_equals_the_netcdf_beside_it(real):
    ours, theirs = (
        sl.open_survey(real / f"echogram-r/D20150510-T202221.{kind}") for kind in ("hac", "nc")
    )
    np.testing.assert_allclose(ours.Sv, theirs.Sv, atol=0.01)
    np.testing.assert_allclose(ours.range, theirs.range, atol=1e-3)
    np.testing.assert_array_equal(ours.frequency, theirs.frequency)
    np.testing.assert_allclose(ours.latitude, theirs.latitude, atol=1e-4)
    assert abs(ours.ping_time.values - theirs.ping_time.values).max() < np.timedelta64(1, "ms")


def garbled(folder, name, content, changes):
    content = bytearray(content)
    for at, value in changes:
        content[at % len(content)] = value
    (path := folder / name).write_bytes(content)
    with (
        warnings.catch_warnings(action="ignore", category=DataWarning),
        contextlib.suppress(InputError),
    ):
        assert sl.open_survey(path).Sv.values.size < 10**8


CHANGES = st.lists(st.tuples(st.integers(0, 10**6), st.integers(0, 255)), min_size=1, max_size=40)


@given(CHANGES)
def test_a_garbled_export_opens_or_is_refused(tmp_path_factory, changes):
    garbled(tmp_path_factory.mktemp("csv"), "a.csv", export().encode(), changes[:3])


@given(CHANGES)
def test_a_garbled_hac_opens_or_is_refused(real, tmp_path_factory, changes):
    content = next(real.glob("echogram-r/*.hac")).read_bytes()[:20_000]
    garbled(tmp_path_factory.mktemp("hac"), "a.hac", content, changes)
