"""Fish planted into real logs, a baseline, and the scores of a simulated lake."""

import numpy as np
import pandas as pd
import shapely
from scipy import ndimage

import sonarlab as sl
from sonarlab.echogram.resampling import Course
from sonarlab.learn.boxes import matches
from sonarlab.model.time import milliseconds

FISH = ("fish", "bottom fish", "predator")
REAL = [
    ("pyhum/test.DAT", 83e3),
    ("pyhum/test.DAT", 200e3),
    ("lowrance-reader/20MCAL2.sl3", None),
    ("lowrance-reader/40MCAL3.sl3", None),
    ("lowrance-reader/100MCAL138MMNOCLARITY.sl3", None),
]


def planted(log, frequency, seed):
    """Paint arches by geometry alone, 40 to 80% of the way from the water's level to the bed's."""
    log = log.isel(channel=[sl.model.channel_index(log, frequency)]).compute()
    rng, along, ranges = np.random.default_rng(seed), Course.of(log).along, log.range.values
    floor, levels = sl.echogram.find_seabed(log).seabed_range.values, log.intensity.values[0].copy()
    time, fish = milliseconds(log.ping_time.values), []
    for at in np.arange(3, along[-1] - 2, 5.0):
        ping = np.searchsorted(along, at)
        if not floor[ping] > 2.6:
            continue
        metres = floor[ping] * rng.uniform(0.45, 1) - 0.7 * (floor[ping] > 4)
        metres = np.clip(metres, max(1.4, 0.45 * floor[ping]), floor[ping] - 0.8)
        water = np.nanmedian(levels[:, abs(ranges - metres) < 0.5][max(ping - 30, 0) : ping + 30])
        bed = np.nanmax(levels[ping, abs(ranges - floor[ping]) < 0.6])
        aside, half = (along - at)[:, None], max(0.6, metres * np.tan(np.radians(10)))
        shape = np.exp(
            -0.5 * (aside / half) ** 2 - ((ranges - np.hypot(aside, metres)) / 0.13) ** 2
        )
        echo = water + (bed - water) * rng.uniform(0.4, 0.8) * shape * rng.normal(
            1, 0.06, aside.shape
        )
        levels = np.where(shape > 0.1, np.maximum(levels, echo), levels)
        fish.append(shapely.Point(time[ping], metres + 0.03))
    return log.assign(intensity=log.intensity.copy(data=levels[None].astype("f4"))), fish


def planting(folder, seeds=3):
    """Count, for each real log, the planted fish, those found, and other detections of fish."""
    rows, detector = {}, sl.nets.Detector.pretrained()
    for name, frequency in REAL:
        log, counts = sl.open_survey(folder / name), np.zeros(4, int)
        for seed in range(seeds):
            painted, fish = planted(log, frequency, seed)
            found = detector.predict(painted)
            boxes = np.asarray(found["outline"][found["class"].isin(FISH)], object)
            hits = shapely.intersects(boxes[:, None], fish)
            counts += (
                len(fish),
                hits.any(axis=0).sum(),
                (~hits.any(axis=1)).sum(),
                log.ping_time.size,
            )
        rows[name, frequency] = counts
    return pd.DataFrame(rows, ["planted", "found", "others", "pings"]).T


def blobs(log, contrast):
    """Threshold the water, and class each blob by its size and its height off the bottom."""
    levels, ranges = log.intensity.values[0], log.range.values
    floor, along = sl.echogram.find_seabed(log).seabed_range.values, Course.of(log).along
    smooth = ndimage.gaussian_filter(np.nan_to_num(levels), 1.2)
    water = ranges < floor[:, None] - 0.12
    known = np.where(water | np.isnan(floor)[:, None], smooth, np.nan)
    excess = smooth - np.nanquantile(known, 0.25, axis=1)[:, None]
    numbers, _ = ndimage.label((excess > contrast) & water)
    time, rows = milliseconds(log.ping_time.values), []
    for pings, samples in ndimage.find_objects(numbers):
        top, base = ranges[samples][[0, -1]]
        length, height = np.ptp(along[pings]), np.min(floor[pings]) - base
        if top > 0.2 and length > 0.4:
            is_large = length > 4 and base - top > 0.8
            name = "predator" if base - top > 0.6 else "bottom fish" if height < 0.4 else "fish"
            name = ("grass" if height < 0.2 else "school of fish") if is_large else name
            box = shapely.box(time[pings.start], top, time[pings.stop - 1], base)
            rows.append((name, excess[pings, samples].max(), box))
    return pd.DataFrame(rows, columns=["class", "score", "outline"])


def confused(found, true):
    """Count the grass and schools that are matched, and those of them taken for each other."""
    rows = matches(found, true)
    ours, theirs = found["class"].to_numpy()[rows >= 0], true["class"].to_numpy()[rows[rows >= 0]]
    is_either = np.isin(theirs, ["grass", "school of fish"])
    return is_either.sum(), (
        is_either & np.isin(ours, ["grass", "school of fish"]) & (ours != theirs)
    ).sum()


def correlation(made, found, outline):
    """Correlate a map of fish with the planted density, node by node."""
    grid = sl.maps.grid(
        sl.maps.concentrations(made.survey, found), "fish", outline=outline, cell=10
    )
    nodes = grid["fish"].rio.reproject("EPSG:4326", nodata=np.nan).to_dataframe("fish").dropna()
    north, east = (nodes.index.get_level_values(name).to_numpy() for name in "yx")
    return np.corrcoef(nodes["fish"], made.density(east, north))[0, 1]
