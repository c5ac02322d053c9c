"""Score the detector, and time logs beside sllib. All is simulated, but for the part `planted`.

uv run python benchmarks/fishfinder.py
"""

import sys
from pathlib import Path

import jobs
import numpy as np
import pandas as pd
import sllib
from measure import measured, serve, timed
from run import heading, row

import data
import sonarlab as sl
from sonarlab.io.fishfinders.lowrance import header_of
from sonarlab.learn.boxes import average_precision

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import logs

REAL = Path(__file__).parents[2] / "shared" / "data" / "fishfinder"


def lakes():
    detector, scores = sl.nets.Detector.pretrained(), {}
    heading("Lake", "Objects", "Grass and schools confused", "Map's r", "With true boxes")
    for deepest in (6, 12, 25):
        lake = sl.simulate.Lake(seed=100 + deepest, size=700, deepest=deepest)
        made = sl.simulate.lake_log(lake, lanes=24, seed=deepest, fish=2500)
        found = detector.predict(made.survey, least=0.2)
        scores[f"Detector, {deepest} m"] = average_precision(found, made.objects)
        tried = [average_precision(logs.blobs(made.survey, c), made.objects) for c in (15, 25, 35)]
        scores[f"Blobs, {deepest} m"] = max(tried, key=np.mean)
        found = found[found["score"] >= 0.4]
        matched, confused = logs.confused(found, made.objects)
        r = (f"{logs.correlation(made, each, lake.outline):.2f}" for each in (found, made.objects))
        row(f"{deepest} m deep", len(made.objects), f"{confused} of {matched}", *r)
    table = pd.DataFrame(scores).T.assign(mAP=lambda table: table.mean(axis=1))
    heading("Average precision", *table)
    for name, values in table.iterrows():
        row(name, *(f"{value:.2f}" for value in values))


def planted():
    heading("Real log", "Planted fish found", "Other fish per 1,000 pings")
    for name, own in logs.planting(REAL).iterrows() if REAL.exists() else ():
        row(name, f"{own.found} of {own.planted}", f"{1000 * own.others / own.pings:.1f}")


def long_log(pings):
    """Write a log of 3,072 samples in a ping, by repeating a stretch along a zigzag."""
    if (path := data.SCRATCH / f"simulated-{pings}.sl2").exists():
        return path
    log = sl.simulate.log(metres=500, depth=9, seed=3).survey
    ranges = np.linspace(0, log.range.values[-1], 3072)
    sl.simulate.write_sl2(log.interp(range=ranges).fillna(0), path)
    raw = np.fromfile(path, np.uint8)
    frames = raw[8:].reshape(log.sizes["ping_time"], -1)
    frames = frames[np.arange(pings) % len(frames)]
    heads, number = frames[:, : header_of(2).itemsize].view(header_of(2))[:, 0], np.arange(pings)
    heads["at"], heads["elapsed"] = 8 + frames.shape[1] * number, 100 * number
    heads["x"] += number // 100
    heads["y"] = heads["y"][0] + abs(number % 4000 - 2000) // 3
    with path.open("wb") as file:
        raw[:8].tofile(file)
        frames.tofile(file)
    return path


def job(name, path, small):
    def read(path):
        with sllib.create_reader(path) as reader:
            return sum(1 for _ in reader)

    def run(path):
        return sl.workflow.run(path, jobs.fresh("run"), progress=False)

    function = {"sllib": read, "open_survey": sl.open_survey, "run": run}[name]
    function(small)
    return {"seconds": timed(function, path)[0]}


def speed():
    heading("Job", "Pings", "GB", "Seconds", "Peak GB")
    cases = [("sllib", 311_000), ("open_survey", 311_000), ("run", 36_000), ("run", 311_000)]
    for name, pings in cases:
        found = measured(job, name, path := long_log(pings), long_log(5000))
        size = path.stat().st_size / 1e9
        row(
            name, f"{pings:,}", *(f"{each:.3g}" for each in (size, found["seconds"], found["peak"]))
        )


if __name__ == "__main__":
    serve(globals(), lakes, planted, speed)
