"""Surveys that the shipped reviewer was not trained on."""

import numpy as np
import xarray as xr

import sonarlab as sl
from sonarlab.simulate.seabeds import moved

# Each lies outside the ranges that training drew from, in at least one setting.
SIMULATED = [
    {"depth": 650, "spacing": 0.6},
    {"depth": 90, "slope": 1.6},
    {"depth": 40, "peak": -31},
    {"depth": 15, "spacing": 0.02},
    {"depth": 200, "peak": 9, "slope": 1.5},
]
REAL = [
    "echogram-r/D20150510*.nc",
    "pyecholab/DY1201*.raw",
    "hake2017/*T005939.raw",
    "hake2017/*T212409.raw",
    "hake2017/*T213153.raw",
]


def doubts(survey, line, frequency=None):
    reviewer = sl.nets.SeabedReviewer.pretrained().predict(survey, line, frequency=frequency)
    return sl.echogram.review_baselines(survey, line, frequency=frequency).assign(reviewer=reviewer)


def scored(cases):
    """Score (survey, line, true range, frequency) cases together."""
    parts = [
        doubts(survey, line, frequency).assign(error=abs(line - true)).reset_coords(drop=True)
        for survey, line, true, frequency in cases
    ]
    found = xr.concat(parts, "ping_time").compute()
    wrong = (found["error"] >= 3.31).where(found["error"].notnull())
    return found, sl.echogram.review_scores(wrong, found.drop_vars("error"))


def simulated(pings):
    return [
        sl.simulate.seabed(pings=pings, seed=10**7 + i, **each) for i, each in enumerate(SIMULATED)
    ]


def real(folder, patterns=REAL):
    rng = np.random.default_rng(1)
    for pattern in patterns:
        survey = sl.open_survey(next(folder.glob(pattern))).compute()
        for frequency in survey.frequency.values:
            true = sl.echogram.find_seabed(survey, frequency=frequency)["seabed_range"]
            for _ in range(3):
                yield (
                    survey,
                    true.copy(data=moved(true.values, rng, float(survey.range[-1]))),
                    true,
                    frequency,
                )
