"""Plant each condition of a rough sea into every real recording, and compare the default NASC.

uv run python benchmarks/rough_sea.py
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from run import heading, row
from tqdm import tqdm

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import rough_sea

REAL = Path(__file__).parents[2] / "shared" / "data" / "echosounder"


def outcomes():
    for name in tqdm(rough_sea.RECORDINGS, leave=False):
        for change in rough_sea.CHANGES:
            if (found := rough_sea.outcome(REAL, name, change)) is not None:
                errors = np.nan_to_num(found.error)
                worst = errors[np.argmax(abs(errors))]
                yield name, change, errors[found.main], worst, found.blanked


def main():
    table = pd.DataFrame(outcomes(), columns=["name", "change", "main", "worst", "blanked"])
    is_right = table[["main", "worst"]].abs() <= rough_sea.TOLERANCE
    heading("Change", "Recordings", "Right on the main channel", "Right on every channel")
    for change in rough_sea.CHANGES:
        own = is_right[table["change"] == change]
        row(change, *map(str, [len(own), *own.sum()]))
    row("All", *map(str, [len(table), *is_right.sum()]))
    heading("Miss", "Change", "Main channel", "Worst channel", "Pings blanked")
    for miss in table[~is_right["worst"]].itertuples():
        errors = f"{miss.main:+.0%}", f"{miss.worst:+.0%}"
        row(miss.name, miss.change, *errors, f"{miss.blanked:.0%}")


if __name__ == "__main__":
    main()
