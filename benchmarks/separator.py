"""Time threshold sweeps and the Separator, and score the suggested cut. All simulated.

uv run python benchmarks/separator.py
"""

import tempfile

import holoviews as hv
import numpy as np
import xarray as xr
from measure import serve, timed
from run import heading, row

import sonarlab as sl

E = sl.echogram


def level_by_level(water):
    sv = 10 ** (water.Sv / 10)
    means = [
        sv.where(~(water.Sv > level), 0).mean(["ping_time", "range"]) for level in E.sweeps.LEVELS
    ]
    return xr.concat(means, "level").T.values


def speed():
    heading(
        "Samples", "xarray (s)", "`threshold_response` (s)", "Ratio", "Slider (s)", "Echograms (s)"
    )
    for pings in (500, 500, 20_000):  # The first pays for compiling.
        scene = sl.simulate.mixture(pings=pings)
        plain = timed(level_by_level, scene.survey)[0]
        own = min(timed(E.threshold_response, scene.survey)[0] for _ in range(3))
        widget = sl.widgets.Separator(scene.survey)
        shown = [hv.renderer("bokeh").get_plot(plot) for plot in widget._plots()]
        widget._part_later, top = lambda: None, widget.separation["top"]
        slider = max(timed(setattr, top, "value", level)[0] for level in range(-62, -70, -1))
        assert shown
        times = (plain, own, plain / own, slider, timed(widget._part)[0])
        row(f"{scene.survey.Sv.size:,}", *(f"{each:.3g}" for each in times))


def nasc(cells, name="NASC"):
    return E.mean_nasc(cells.assign(NASC=cells[name])).sum("layer").values


def run(scene):
    """Give the errors of a run in the weak and the strong NASC, and the worst in the weak r(f)."""
    recipe = {"separation": {"threshold": "auto"}, "schools": {"enabled": False}}
    with tempfile.TemporaryDirectory() as out:
        cells = xr.load_dataset(
            sl.workflow.run(scene.survey, out, recipe=recipe, report=False) / "cells.nc"
        )
    if "NASC_weak" not in cells:
        return [np.nan] * 3
    weak, strong = (
        nasc(cells, f"NASC_{name}") / nasc(E.integrate(scene.water.assign(Sv=scene.truth[name])))
        for name in ("weak", "strong")
    )
    return np.abs([weak[1] - 1, strong[1] - 1, np.abs(weak / weak[1] - 1).max()])


def accuracy():
    heading("Contrast (dB)", "Patches (dB)", "Cut", "Weak NASC", "Strong NASC", "Weak r(f)")
    rng = np.random.default_rng(11)
    cases = [
        (15, 30, 0, 50),
        *((c, c, 0, 10) for c in (18, 15, 12, 9)),
        (25, 25, 4, 10),
        (20, 20, 4, 10),
    ]
    for low, high, patchiness, count in cases:
        draws = rng.uniform([0.01, low, 1000], [0.1, high, 10**6], (count, 3))
        found = np.array(
            [
                run(
                    sl.simulate.mixture(
                        share=s, contrast=c, patchiness=patchiness, seed=int(seed), pings=150
                    )
                )
                for s, c, seed in draws
            ]
        )
        cut = found[np.isfinite(found[:, 0])]
        medians = [f"{each:.1%}" for each in np.median(cut, axis=0)] if len(cut) else [""] * 3
        row(
            f"{low} to {high}" if high > low else low,
            patchiness,
            f"{len(cut)} of {count}",
            *medians,
        )
    for patchiness in (0, 4):
        alone = (
            sl.simulate.mixture(share=0, patchiness=patchiness, seed=s, pings=150)
            for s in range(25)
        )
        row(
            "One species",
            patchiness,
            f"{sum(np.isfinite(run(each)[0]) for each in alone)} of 25",
            "",
            "",
            "",
        )


if __name__ == "__main__":
    serve(globals(), speed, accuracy)
