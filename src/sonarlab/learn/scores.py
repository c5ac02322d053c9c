"""Scores of predictions on held-out rows, at the classes' natural prevalence."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from ..model.errors import InputError


def biological(classes: np.ndarray, non_biological: Collection[Any] | None) -> np.ndarray:
    """Mark the classes that are animals: by default, all but one called ``non-biological``."""
    names = [non_biological] if isinstance(non_biological, str) else non_biological
    if names is None:
        return np.array([str(name).lower() != "non-biological" for name in classes])
    if unknown := set(names) - set(classes.tolist()):
        raise InputError(f"non_biological names {unknown}, but the classes are {classes.tolist()}.")
    return ~np.isin(classes, list(names))


def confusion(truth: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Count (true, predicted) classes, given codes and a column of probability for each."""
    size = probabilities.shape[1]
    return np.bincount(truth * size + probabilities.argmax(axis=1), minlength=size**2).reshape(
        size, size
    )


def _mean(values: np.ndarray) -> float:
    return float(values[np.isfinite(values)].mean()) if np.isfinite(values).any() else np.nan


def mean_recall(truth: np.ndarray, probabilities: np.ndarray, among: Any = slice(None)) -> float:
    """Give the mean recall of those of some classes that are present."""
    counts = confusion(truth, probabilities)
    with np.errstate(invalid="ignore"):
        return _mean((counts.diagonal() / counts.sum(axis=1))[among])


def metrics(
    truth: np.ndarray, probabilities: np.ndarray, classes: np.ndarray, is_animal: np.ndarray
) -> dict[str, float]:
    """Give every score of one set of predictions; NaN for any that it cannot show."""
    counts = confusion(truth, probabilities)
    hits, actual, claimed = counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0)
    others, animals = truth.size - actual, counts[np.ix_(is_animal, is_animal)].sum()
    ranks = rankdata(probabilities, axis=0)[np.arange(truth.size), truth]
    is_binary = not is_animal.all()
    with np.errstate(invalid="ignore", divide="ignore"):
        recall = hits / actual
        wins = np.bincount(truth, ranks, classes.size) - actual * (actual + 1) / 2
        return {
            "accuracy": hits.sum() / truth.size,
            "TSS": _mean(recall - (claimed - hits) / others),
            "AUC": _mean(wins / (actual * others)),
            "R_bio": _mean(recall[is_animal]),
            "R_bin": animals / actual[is_animal].sum() if is_binary else np.nan,
            "P_bin": animals / claimed[is_animal].sum() if is_binary else np.nan,
            **{f"recall {name}": value for name, value in zip(classes, recall, strict=True)},
        }


@dataclass(frozen=True)
class Scores:
    """What `validate` found. ``scores["accuracy"]`` is a pooled score.

    The scores are `accuracy`; `TSS` (sensitivity + specificity - 1) and `AUC`, each the mean
    of every class against the rest; `R_bio`, the mean recall of the biological classes;
    `R_bin`, the share of animals given any biological class; `P_bin`, the share of biological
    predictions that are animals; the `recall` of each class; and a forest's `oob_error`.

    Attributes
    ----------
    method : str
        How the rows were split.
    splits : pandas.DataFrame
        The scores of each split.
    pooled : pandas.Series
        The scores of all the held-out predictions together.
    confusion : pandas.DataFrame
        Those predictions counted, with a row for each true class.
    importance : pandas.Series or None
        How much the mean recall on held-out rows falls when each feature is shuffled.
    """

    method: str
    splits: pd.DataFrame
    pooled: pd.Series
    confusion: pd.DataFrame
    importance: pd.Series | None = None

    def __getitem__(self, name: str) -> float:
        return float(self.pooled[name])

    @property
    def summary(self) -> pd.DataFrame:
        """Each score pooled, and its median and quartiles over the splits."""
        quartiles = self.splits.quantile([0.5, 0.25, 0.75]).T
        quartiles.columns = ["median", "lower quartile", "upper quartile"]
        return self.pooled.to_frame("pooled").join(quartiles).dropna(how="all")

    def __repr__(self) -> str:
        return f"{self.method}\n{self.summary.round(3)}"

    def to_dict(self) -> dict[str, Any]:
        """Give the method, the summary and the confusion matrix as plain data."""
        tables = {"summary": self.summary, "confusion": self.confusion}
        return {
            "method": self.method,
            **{name: each.to_dict("split") for name, each in tables.items()},
        }
