"""Files and stores at URLs, served on loopback."""

import shutil

import fsspec
import numpy as np
import pytest
import xarray as xr
from support.browser import answers, free_port, process, wait_until

import sonarlab as sl


def assert_same(survey, expected):
    np.testing.assert_allclose(survey.Sv, expected.Sv, atol=0.005)
    xr.testing.assert_allclose(survey.drop_vars("Sv").compute(), expected.drop_vars("Sv"))


@pytest.mark.parametrize("server", ["RangeHTTPServer", "http.server"])
def test_http_with_and_without_range_requests(tmp_path, transects, server):
    local, port = sl.open_survey(shutil.copytree(transects, tmp_path / "cruise")), free_port()
    sl.io.write_store(local, tmp_path / "cruise.zarr")
    sl.io.to_echopype(local).to_netcdf(tmp_path / "sv.nc")
    url, name = f"http://127.0.0.1:{port}", min(transects.glob("*.raw")).name
    with process(server, "--bind", "127.0.0.1", port, cwd=tmp_path):
        wait_until(lambda: answers(url))
        for source in ("cruise/", "cruise/*.raw", "cruise.zarr"):
            assert_same(sl.open_survey(f"{url}/{source}"), local)
        np.testing.assert_array_equal(sl.open_survey(f"{url}/sv.nc").Sv, local.Sv)
        signed = sl.open_survey(f"http://me:secret@127.0.0.1:{port}/cruise/{name}?token=secret")
        assert signed.sizes["ping_time"] == 450
        assert "secret" not in str(signed.attrs)
        with pytest.raises(FileNotFoundError, match=r"absent.raw"):
            sl.open_survey(f"{url}/absent.raw")


def test_s3(transects):
    port, local = free_port(), sl.open_survey(transects)
    options = {"endpoint_url": f"http://127.0.0.1:{port}", "key": "test", "secret": "test"}
    with process("moto.server", "-H", "127.0.0.1", "-p", port):
        wait_until(lambda: answers(options["endpoint_url"]))
        bucket = fsspec.filesystem("s3", **options)
        bucket.mkdir("sonar")
        bucket.put(str(transects), "sonar/cruise", recursive=True)
        remote = sl.open_survey("s3://sonar/cruise", storage_options=options)
        assert_same(remote, local)
        for part in (remote.isel(ping_time=slice(500)), remote):
            sl.io.write_store(part, "s3://sonar/cruise.zarr", storage_options=options)
        assert_same(sl.open_survey("s3://sonar/cruise.zarr", storage_options=options), local)
