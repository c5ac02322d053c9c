import functools

import pytest

import sonarlab as sl

FILES = {
    "gulf": "echogram-r/D20150510-T202221.nc",
    "noise only": "echogram-r/echo.noise.nc",
    "hake": "hake2019/x22-first-Sv.nc",
    "mvbs": "hake2017/concatenated_MVBS.nc",
    "harbour": "hake2017/*T212409.raw",
    "at anchor": "hake2017/*T190214.raw",
    "shelf": "hake2017/*T005939.raw",
    "dy1201": "pyecholab/DY1201*.raw",
    "dy1801": "echopype/DY1801*.raw",
    "ek80": "echopype/D20190822-T161221.raw",
    "azfp": "echopype/17031001.01A",
    "krill": "jr230-krill/*.nc",
}


@pytest.fixture(scope="session")
def recording(real):
    """Give a function that opens a real recording by its short name, as a fresh copy."""

    @functools.cache
    def opened(name):
        return sl.open_survey(next(real.glob(FILES[name]))).compute()

    return lambda name: opened(name).copy(deep=True)
