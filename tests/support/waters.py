"""Echograms that hold air, a layer with schools in it, or a seabed that is unsure or lost."""

import numpy as np
import xarray as xr

import sonarlab as sl
from sonarlab import echogram as eg

from .grids import flat, grid, seconds, speckle

PLUMES = [slice(first, first + 10) for first in (40, 120, 200)]
DOUBTED = slice(120, 160)


def under_air(upward=False):
    """Water of -70 dB and 80 m deep, with plumes that reach 15 m from the surface."""
    sv = flat(300, 200, -70)
    sv[:, 160:164], sv[:, 164:] = -12, -85
    for plume in PLUMES:
        sv[plume, slice(130, 160) if upward else slice(0, 30)] = -40
    return grid(sv, transducer_depth=80.0, depth_per_range=-1.0) if upward else grid(sv)


def layer_with_schools():
    """A layer from 10 to 40 m with eight schools in it, shallow and deep in turn."""
    mean = flat(700, 100, -90)
    mean[:, 20:80] = -62
    for number in range(8):
        top = 55 if number % 2 else 30
        mean[40 + 80 * number : 70 + 80 * number, top : top + 14] = -45
    return grid(speckle(700, 100, mean))


def lost_seabed():
    """A seabed at 80 m that is missing from the `DOUBTED` pings."""
    sv = flat(300, 200, -70)
    sv[:, 160:164], sv[:, 164:] = -12, -85
    sv[DOUBTED, 160:] = -85
    return grid(sv)


def level_line(first, last, depth):
    """Give a line of one depth between two times in seconds."""
    return xr.DataArray([depth, depth], {"ping_time": seconds([first, last])}, name="depth")


def run_nasc(survey, recipe, pings=slice(None), channel=0):
    """Give the NASC that a run of a recipe finds in some pings."""
    water = sl.Recipe.of(recipe).replace(schools={"enabled": False}).apply(survey).water
    cells = eg.integrate(water.isel(ping_time=pings), interval=eg.PingCount(10**6), layer=10.0)
    return float(np.nansum(cells["NASC"][channel]))


def unsure_seabed(monkeypatch):
    """A seabed at 80 m, of which the finder is made unsure in the `DOUBTED` pings."""
    find_seabed = eg.find_seabed

    def unsure(survey, **settings):
        seabed = find_seabed(survey, **settings)
        time = seabed["ping_time"]
        is_sure = (time < seconds(DOUBTED.start)) | (time >= seconds(DOUBTED.stop))
        return seabed.assign(confidence=seabed["confidence"].where(is_sure, 0.3))

    monkeypatch.setattr(eg, "find_seabed", unsure)
    sv = flat(300, 200, -70)
    sv[:, 160:164], sv[:, 164:] = -12, -85
    return grid(sv)
