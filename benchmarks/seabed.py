"""Score and time the seabed reviewer. The data are simulated, but for the part named `real`.

uv run python benchmarks/seabed.py
"""

import sys
from pathlib import Path

import numpy as np
from measure import measured, serve, timed
from run import heading, row

import data
import sonarlab as sl

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import seabeds

REAL = Path(__file__).parents[2] / "shared" / "data" / "echosounder"


def show(title, scores):
    heading(title, *scores)
    for name, values in scores.iterrows():
        row(name, *(f"{value:.3f}" for value in values))


def simulated():
    made = seabeds.simulated(6000)
    show("Planted", seabeds.scored((m.survey, m.automatic, m.true, None) for m in made)[1])
    own = [(m.survey, sl.echogram.find_seabed(m.survey).seabed_range, m.true, None) for m in made]
    scores = seabeds.scored(own)[1]
    show(f"find_seabed's own, in {1 - scores.accuracy.all_fine:.1%} of pings", scores)


def real():
    heading("Real file", "AUC", "Untouched pings flagged")
    for patterns in [*([each] for each in seabeds.REAL), seabeds.REAL] if REAL.exists() else ():
        found, scores = seabeds.scored(seabeds.real(REAL, patterns))
        flagged = (found.reviewer[found.error == 0] > 0.5).mean()
        row(
            *patterns[:1] if len(patterns) == 1 else ["All"],
            f"{scores.AUC.reviewer:.3f}",
            f"{flagged:.1%}",
        )
    show("All real files", scores)


def examples(pings, **settings):
    """Label the errors of a sounder's simple rule, as those have a cause that a ping shows."""
    made = sl.simulate.seabed(pings=pings, **settings)
    line = (made.survey.Sv[0].sel(range=slice(5, None)) > -40).idxmax("range").rename("range")
    marks = sl.echogram.corrections(made.survey, line, made.true, offsets=False)
    return sl.nets.Examples(made.survey, marks)


def domains():
    """Train on an old survey, on it and the start of a new one, and on that start alone."""
    models = {
        kind: sl.nets.PingClassifier(kind, cells=600, steps=500)
        for kind in ("forest", "svm", "selu", "cnn")
    }
    scores = []
    for seed in range(3):
        old = examples(12_000, seed=3 * 10**7 + seed, depth=45, peak=-8)
        new = examples(12_000, seed=4 * 10**7 + seed, depth=80, peak=-20)
        mixed = sl.nets.compare(models, new[:4000], new[4000:], sizes=[0, 4000], base=old).AUC
        alone = sl.nets.compare(models, new[:4000], new[4000:]).AUC
        scores.append([[mixed[k, 0], mixed[k, 4000], alone[k, 4000]] for k in models])
    heading("AUC on the new survey", "Old alone", "Old and new", "New alone")
    for kind, own in zip(models, np.transpose(scores, (1, 2, 0)), strict=True):
        row(kind, *(f"{each.mean():.2f} ({each.min():.2f}-{each.max():.2f})" for each in own))


def predicting(path):
    survey, model = sl.open_survey(path), sl.nets.SeabedReviewer.pretrained()
    line = sl.echogram.find_seabed(survey).seabed_range.compute()
    model.predict(survey.isel(ping_time=slice(100)), line).compute()
    return {"rate": line.size / timed(lambda: model.predict(survey, line).compute())[0]}


def speed():
    heading("Pings, from a raw file", "Pings a second", "Peak GB")
    for pings in (7000, 70_000):
        found = measured(predicting, data.raw_files(1, pings))
        row(f"{pings:,}", f"{found['rate']:,.0f}", f"{found['peak']:.2f}")


if __name__ == "__main__":
    serve(globals(), simulated, real, domains, speed)
