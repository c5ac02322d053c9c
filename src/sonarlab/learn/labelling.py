"""Between the labels and the model: what to label next, how to group it, and classifying."""

from functools import partial
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd

from ..model.tables import Table
from .inputs import is_labelled

_FEWEST, _STRETCHES = 3, 5


def what_to_label(labels: Any, groups: Any = None) -> str | None:
    """Say what must be labelled before a model can be scored; None if there is enough.

    That is two classes with three labels each, and with `groups`, in two groups each.

    Examples
    --------
    >>> what_to_label(["herring"] * 5 + ["sprat", None])
    'Too few labels: label 2 more of sprat.'
    """
    known = is_labelled(labels)
    table = pd.DataFrame({"label": np.asarray(labels, object)[known]})
    counts = table["label"].value_counts()
    if counts.size < 2:
        have = f"Only {counts.index[0]} is labelled" if counts.size else "Nothing is labelled yet"
        wanted = "another class" if counts.size else "each of two classes"
        return f"{have}: label {_FEWEST} or more objects of {wanted}."
    if (counts >= _FEWEST).sum() < 2 or (groups is None and counts.min() < 2):
        few = [f"{_FEWEST - n} more of {name}" for name, n in counts.items() if n < _FEWEST]
        return f"Too few labels: label {' and '.join(few)}."
    if groups is not None:
        spread = (
            table.assign(group=np.asarray(groups)[known])
            .groupby("label")["group"]
            .nunique(dropna=False)
        )
        if (spread > 1).sum() < 2:
            names = " and ".join(map(str, spread.index[spread < 2]))
            return f"All labels of {names} are in one group: label some on another day or stretch."
    return None


def default_groups(table: pd.DataFrame, label: str = "label") -> pd.Series:
    """Choose what to hold out whole, so that an object's neighbours do not give it away.

    Parameters
    ----------
    table : pandas.DataFrame
        Objects, of which some are labelled.
    label : str, default "label"
        The column of labels.

    Returns
    -------
    pandas.Series
        The first of `site`, `transect`, `day`, `year` and the date of `start_time` that has
        three values among the labelled rows. Failing those, five stretches of equally many
        labels, in order of time or else of the rows. Its name says which.

    Examples
    --------
    >>> import pandas as pd
    >>> default_groups(pd.DataFrame({"label": list("ababababab")})).tolist()
    [0, 0, 1, 1, 2, 2, 3, 3, 4, 4]
    """
    known = is_labelled(table[label])
    options = [table[name] for name in ("site", "transect", "day", "year") if name in table]
    order = np.arange(len(table))
    if "start_time" in table:
        time = pd.to_datetime(table["start_time"])
        options.append(time.dt.floor("D").rename("day"))
        order = time.rank(method="first").to_numpy()
    for option in options:
        if option[known].nunique() >= 3:
            return option
    stretch = np.searchsorted(np.sort(order[known]), order) * _STRETCHES // max(known.sum(), 1)
    return pd.Series(stretch.clip(max=_STRETCHES - 1), table.index, name="stretch")


def _classified(table: pd.DataFrame, model: Any) -> pd.DataFrame:
    probabilities = model.predict_proba(table)
    predicted = pd.array(model.classes_[probabilities.argmax(axis=1)].astype(str), "str")
    return table.assign(predicted=predicted, certainty=probabilities.max(axis=1))


def classify(model: Any, table: Table) -> Table:
    """Add a model's class for each row, apart from any label that a person gave.

    Parameters
    ----------
    model : Classifier
        Fitted on a DataFrame.
    table : pandas.DataFrame or dask.dataframe.DataFrame
        With the model's features.

    Returns
    -------
    pandas.DataFrame or dask.dataframe.DataFrame
        The table with the `predicted` class as text, and its probability as `certainty`: the
        least certain are the ones to label next. Lazy if `table` is.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"depth": [5, 8, 40, 45]})
    >>> model = sl.learn.Classifier("knn").fit(table, ["salmon", None, None, "herring"])
    >>> classify(model, table)["predicted"].tolist()
    ['salmon', 'salmon', 'herring', 'herring']
    """
    add = partial(_classified, model=model)
    return (
        table.map_partitions(add, meta=add(table._meta))
        if isinstance(table, dd.DataFrame)
        else add(table)
    )
