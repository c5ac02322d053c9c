"""Every real recording with one planted change, and the NASC that the change must leave.

A change gives the changed recording, and the right water: what the default recipe made of the
unchanged one, with the same change made to it by plain array operations. The tests of each
unchanged recording tie that to answers from elsewhere.
"""

import functools
import warnings
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

import sonarlab as sl
from sonarlab import echogram as eg
from sonarlab.simulate import conditions

RECIPE = sl.Recipe(schools={"enabled": False})
TOLERANCE, NEGLIGIBLE = 0.05, 2.0  # As a share, and in m2/nmi2.

RECORDINGS = {
    "hake 2019": "hake2019/*.nc",
    "Gulf": "echogram-r/D2*.nc",
    "Fundy": "echofilter/*.csv",
    "DY1201": "pyecholab/*.raw",
    "AZFP": "echopype/*.01A",
    "hake 90 m": "hake2017/*5939.raw",
    "hake 5 m, a": "hake2017/*2409.raw",
    "hake 5 m, b": "hake2017/*2933.raw",
    "hake 5 m, c": "hake2017/*3153.raw",
    "hake 4 m": "hake2017/*0214.raw",
    "hake, deep": "hake2017/*5112.raw",
    "MVBS": "hake2017/*.nc",
    "EK80 power": "echopype/D2*.raw",
    "EK80 FM": "ek80-modes/29*",
    "EK80 complex": "ek80-modes/27*",
    "EK80 GPT": "ek80-modes/48*",
    "EK80 tube": "ek80-modes/-*",
    "EK80 passive": "ek80-modes/45*",
    "DY1801": "echopype/DY*.raw",
    "krill": "jr230-krill/*.nc",
    "noise": "echogram-r/echo*.nc",
    "layers": "pyechomask/*.npz",
    "RedSlip": "simradraw/*.raw",
}


def bare_array(path):
    """The source has no times, so a ping each 8 s is assumed."""
    sv = np.load(path)["Sv"].T
    time = np.datetime64("2020-01-01", "s") + np.arange(len(sv)) * np.timedelta64(8, "s")
    coords = {"ping_time": time, "echo_range": 0.2 * (np.arange(sv.shape[1]) + 0.5)}
    return xr.Dataset({"Sv": (("ping_time", "echo_range"), sv)}, coords, {"frequency": 18e3})


def opened(folder, name):
    path = next(folder.glob(RECORDINGS[name]))
    source = bare_array(path) if path.suffix == ".npz" else path
    options = {"upward": True, "transducer_depth": 53.0} if name == "AZFP" else {}
    with warnings.catch_warnings(action="ignore", category=sl.model.DataWarning):
        return sl.open_survey(source, **options).compute()


@dataclass(frozen=True)
class Calm:
    """A recording as it is, its default water, and its seabed's range on the nearest channel."""

    survey: xr.Dataset
    water: xr.Dataset
    seabed: np.ndarray

    @property
    def pings(self):
        return self.survey.sizes["ping_time"]

    @property
    def shallowest(self):
        return np.fmin.reduce(self.seabed)

    @property
    def interval(self):
        return np.median(np.diff(self.survey.ping_time.values)) / np.timedelta64(1, "s")

    @property
    def is_upward(self):
        return bool((self.survey.depth_per_range < 0).all())


@functools.lru_cache(1)
def calm(folder, name):
    survey = opened(folder, name)
    analysis = RECIPE.apply(survey)
    far = RECIPE.replace(air={"enabled": False}).water(survey).far_range
    far = far.broadcast_like(survey.Sv.isel(range=0, drop=True))
    edge = far.where(far < survey.far_range).min("channel") + RECIPE.seabed.offset
    return Calm(survey, analysis.water, edge.where(~analysis.blanked).values)


def both(case, change):
    return change(case.survey), change(case.water)


def softened(case, rng, decibels):
    if case.shallowest > 0:
        return conditions.softened(case.survey, case.seabed, decibels), case.water
    return None


def moved(case, metres, thickness=0):
    survey, water = both(case, partial(conditions.shifted, seabed=case.seabed, metres=metres))
    spacing = float(survey.range[1] - survey.range[0])
    shift = xr.DataArray(np.rint(metres / spacing) * spacing + 0 * case.seabed, dims="ping_time")
    if thickness:
        survey = conditions.thickened(survey, case.seabed + shift.values, thickness)
    far = (case.water.far_range + shift).fillna(case.water.far_range)
    return survey, water.assign(far_range=far)


def tilted(case, rng):
    """The seabed climbs by a third of its range, and its echo is 5% of that thicker."""
    if case.shallowest > 10 and case.pings > 5 and not case.is_upward:
        climb = -np.linspace(0, case.shallowest / 3, case.pings)
        return moved(case, climb, thickness=0.05 * case.shallowest)
    return None


def deepened(case, rng):
    if np.isfinite(case.seabed).all() and case.shallowest > 10 and not case.is_upward:
        return moved(case, max(case.shallowest / 2, 20))
    return None


def out_of_range(case, rng):
    if not case.shallowest > 10:
        return None
    end = case.shallowest - 3

    def cropped(survey):
        survey = survey.sel(range=slice(None, end))
        return survey.assign(far_range=survey.far_range.clip(max=end))

    return both(case, cropped)


def reversed_pings(case, rng):
    def turned(survey):
        time = survey.ping_time.values
        later = time[0] + (time[-1] - time[::-1])
        return survey.isel(ping_time=slice(None, None, -1)).assign_coords(ping_time=later)

    return both(case, turned)


def thinned(case, rng):
    if case.pings >= 15:
        return both(case, lambda survey: survey.isel(ping_time=slice(None, None, 5)))
    return None


def averaged(case, rng):
    """Each five pings become their linear mean, so the water ends at their nearest seabed."""
    if case.pings < 15 or case.interval > 60:
        return None
    whole = slice(case.pings // 5 * 5)
    survey, water = both(case, lambda each: each.isel(ping_time=whole))
    means = (10 ** (survey.Sv / 10)).coarsen(ping_time=5).mean().values
    survey = survey.isel(ping_time=slice(2, None, 5))
    limits = {
        name: water[name].copy(
            data=narrowest(water[name].coarsen(ping_time=5)).values.repeat(5, -1)
        )
        for name, narrowest in (("near_range", lambda c: c.max()), ("far_range", lambda c: c.min()))
    }
    sv = sl.model.to_decibels(means).astype("f4")
    return survey.assign(Sv=survey.Sv.copy(data=sv)), water.assign(limits)


def gain(case, rng, decibels):
    return both(case, lambda survey: survey.assign(Sv=survey.Sv + np.float32(decibels)))


def air(case, rng):
    """Plumes reach a third of the way down, or 15 m. The water under them must stay as it was."""
    ranges = case.survey.range.values
    start = ranges[0] if ranges[0] < 15 else np.nan
    if case.pings < 30 or case.interval > 60 or np.isnan(start) or case.shallowest < 10:
        return None
    depths = conditions.air_depths(
        rng, case.pings, np.fmin(np.fmin(case.shallowest, ranges[-1]) / 3, 15)
    )
    under = (
        case.seabed[:, None] - ranges if case.is_upward else ranges - start + 0 * depths[:, None]
    )
    # Air is louder than the water that it hangs in, also where that is full of bubbles already.
    top = case.survey.Sv.values[sl.model.channel_index(case.survey)][(under > 2) & (under < 5)]
    plumes = conditions.air(rng, under, depths, max(-35.0, np.nanmedian(top) + 20))
    survey = conditions.with_echoes(case.survey, plumes)
    # The right water lies between all that is clear of air, and that less the margin round it.
    deepest = pd.Series(depths).rolling(3, center=True, min_periods=1).max().to_numpy()
    waters = [
        eg.limit(
            case.water,
            **({"far": case.seabed - each} if case.is_upward else {"near": start + each}),
        )
        for each in (deepest + 2, 0.7 * depths)
    ]
    return survey, *waters


def bad_weather(case, rng, share, decibels):
    if case.pings < 30 or case.interval > 60:
        return None
    bad = conditions.bad_pings(rng, case.pings, share)
    # The good pings are a sample of the water, and so may differ from all of it by chance.
    sampled = case.water.assign(Sv=case.water.Sv.where(xr.DataArray(~bad, dims="ping_time")))
    return conditions.weakened(case.survey, bad, decibels), case.water, sampled


def school_on_seabed(case, rng):
    if not case.shallowest > 10 or case.pings < 15 or case.interval > 60 or case.is_upward:
        return None
    height = min(case.shallowest / 4, 15)
    school = conditions.school_on_seabed(rng, case.survey, case.seabed, height, -45.0)
    survey, water = both(case, partial(conditions.with_echoes, sv=school))
    # A metre of the school beside the seabed cannot be told from its echo.
    return survey, water, water.assign(far_range=water.far_range - 1)


def depth_axis(case, rng):
    """The transducer is 9 m deep, and the export does not say so."""
    if case.is_upward or case.survey.range[0] > 3:
        return None
    data = case.survey[["Sv", "latitude", "longitude"]].rename(frequency="frequency_nominal")
    data = data.assign_coords(range=data.range + 9).rename(range="depth")
    survey = sl.open_survey(data).compute()
    # Without these the near field and the noise are guesses, which is not what is tested.
    stated = {"beam_width", "pulse_duration", "sound_speed", "absorption"} & {*case.survey}
    return survey.assign(case.survey[list(stated)].drop_vars("frequency")), case.water


CHANGES = {
    "seabed 15 dB softer": partial(softened, decibels=15),
    "seabed 25 dB softer": partial(softened, decibels=25),
    "seabed tilted": tilted,
    "seabed deepened": deepened,
    "seabed out of range": out_of_range,
    "pings reversed": reversed_pings,
    "pings thinned": thinned,
    "pings averaged": averaged,
    "gain 6 dB high": partial(gain, decibels=6),
    "gain 6 dB low": partial(gain, decibels=-6),
    "air": air,
    "30% of pings 12 dB weak": partial(bad_weather, share=0.3, decibels=12),
    "50% of pings 7 dB weak": partial(bad_weather, share=0.5, decibels=7),
    "school on the seabed": school_on_seabed,
    "depth axis": depth_axis,
}


def nasc(water):
    """Give each channel's mean NASC, in cells of 10 m by 50 pings."""
    cells = eg.integrate(water, interval=eg.PingCount(50))
    return eg.mean_nasc(cells).sum("layer").values


@dataclass(frozen=True)
class Outcome:
    """Each channel's NASC, the least and the most that are right, and the share of pings queued."""

    nasc: np.ndarray
    least: np.ndarray
    most: np.ndarray
    main: int
    blanked: float

    @property
    def error(self):
        nearest = self.nasc.clip(self.least, self.most)
        return (self.nasc - nearest) / np.maximum(nearest, NEGLIGIBLE / TOLERANCE)


def outcome(folder, name, change, seed=0):
    """Run the default recipe on a changed recording; None if the change does not apply to it."""
    planted = CHANGES[change](calm(folder, name), np.random.default_rng(seed))
    if planted is None:
        return None
    survey, *waters = planted
    analysis = RECIPE.apply(survey)
    right = np.array([nasc(each) for each in waters])
    main, blanked = sl.model.channel_index(survey), float(analysis.blanked.mean())
    return Outcome(nasc(analysis.water), right.min(axis=0), right.max(axis=0), main, blanked)
