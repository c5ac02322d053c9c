"""Tables as spreadsheets and people save them."""

import csv
import io
import re
from collections import Counter
from pathlib import Path

import charset_normalizer
import pandas as pd

from ..model.errors import InputError
from ..model.files import PathLike, existing

_LARGEST, _HEAD = 2**31, 200  # Bytes in a file, and lines that show its layout.
_NUMBER = re.compile(r"[-+]?[\d.,]*\d[.,]?(e[-+]?\d+)?", re.IGNORECASE)
_MISSING = ["-", "#DIV/0!", "#VALUE!"]


def bounded(path: PathLike) -> Path:
    """Refuse a path that is no file, or is over 2 GB."""
    path = existing(path)
    if path.stat().st_size > _LARGEST:
        raise InputError(f"{path} is over the limit of 2 GB. Split it, or keep fewer rows.")
    return path


def _layout(lines: list[str]) -> tuple[str, int]:
    """Give the separator that parts the most rows alike, and the line of the header."""
    options = []
    for separator in "\t;|, ":
        rows = [
            next(csv.reader([line], delimiter=separator, skipinitialspace=separator == " "), [])
            for line in lines
        ]
        filled = [[cell.strip() for cell in row if cell.strip()] for row in rows]
        widths = Counter(len(row) for row, cells in zip(rows, filled, strict=True) if cells)
        width, count = max(widths.items(), key=lambda each: each[::-1], default=(0, 0))
        for at, cells in enumerate(filled):
            is_data = any(map(_NUMBER.fullmatch, cells))
            if len(rows[at]) >= width - 1 and 2 * len(cells) > width and not is_data:
                options.append(((width > 1 and len(cells) > 1, count), separator, at))
            if is_data and len(rows[at]) >= width and options and options[-1][1] == separator:
                break
    if not options:
        raise ValueError("no row of column names was found")
    best = max(options, key=lambda option: option[0])
    own = [at for score, separator, at in options if (score, separator) == best[:2]]
    # Of several rows of text above the numbers, the header is the first of the fullest.
    return best[1], max(own, key=lambda at: sum(map(bool, lines[at].split(best[1]))))


def _as_numbers(column: pd.Series, path: Path, has_decimal_comma: bool) -> pd.Series:
    """Read a column whose numbers have a decimal comma, or spaces or commas between thousands."""
    text = column.str.replace(r"[\s']", "", regex=True).str.replace("\u2212", "-")
    text = text.mask(text == "")
    given = text.dropna()
    if given.empty or not given.str.fullmatch(_NUMBER.pattern, case=False).all():
        return column.str.strip()
    commas = given[given.str.contains(",")]
    is_grouped = (
        not has_decimal_comma and commas.str.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?").all()
    )
    if is_grouped and commas.size and not given.str.contains(r"\.|,.*,").any():
        raise InputError(
            f"In {path}, {commas.iloc[0]!r} under {column.name!r} could have a decimal comma or "
            "be thousands. Save the numbers with a decimal point and no grouping."
        )
    if not is_grouped:
        text = text.mask(text.str.contains(","), text.str.replace(".", "")).str.replace(",", ".")
    values = pd.to_numeric(text.str.replace(",", ""), errors="coerce")
    return values if values.count() == given.size else column.str.strip()


def read_table(path: PathLike) -> pd.DataFrame:
    r"""Read a CSV file, with any separator or decimal mark, and past any title or empty rows.

    Parameters
    ----------
    path : path
        Text with a row of column names.

    Returns
    -------
    pandas.DataFrame

    Examples
    --------
    >>> _ = (folder / "haul.csv").write_text("Haul 7\n\nlength;count\n21,5;3\n22;8\n")
    >>> read_table(folder / "haul.csv")["length"].tolist()
    [21.5, 22.0]
    """
    path = bounded(path)
    encodings = ["utf_8", "utf_16", "cp1252"]
    text = str(charset_normalizer.from_path(path, cp_isolation=encodings, threshold=1).best() or "")
    stream = io.StringIO(text, newline=None)
    try:
        head = [stream.readline()[:100_000].strip("\n") for _ in range(_HEAD)]
        separator, header = _layout(head)
        stream.seek(0)
        for _ in range(header):
            stream.readline()
        table = pd.read_csv(
            stream,
            sep=r"\s+" if separator == " " else separator,
            skipinitialspace=True,
            index_col=False,
            na_values=_MISSING,
            low_memory=False,
        )
    except (ValueError, csv.Error) as error:
        raise InputError(f"{path} is not a table: {error}. Save it as CSV with a header.") from None
    table = table.dropna(how="all").rename(columns=str.strip).reset_index(drop=True)
    table = table.drop(columns=[c for c in table if c[:8] == "Unnamed:" and table[c].isna().all()])
    texts = table.select_dtypes("str")
    has_comma = any(texts[c][:1000].str.fullmatch(r"-?\d+,(\d\d?|\d{4,})").any() for c in texts)
    return table.assign(**{c: _as_numbers(table[c], path, has_comma) for c in texts})
