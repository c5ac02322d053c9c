"""Echoview's export of Sv as CSV: a row for each ping, of 13 named columns and then its samples."""

import io
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..model.errors import InputError
from ..model.time import nanoseconds
from ..model.transducers import named_frequency
from .cache import Arrays, cached
from .codes import decoded
from .recording import FIX, RECORD, Recording, Samples, count, settings_table, table
from .sources import File

_HEADER = re.compile(rb'(?:\xef\xbb\xbf)?\s*"?ping_index"?\s*([,;\t])', re.IGNORECASE)
_CLOCK = ("ping_date", "ping_time", "ping_milliseconds")
_AXES = ("depth_start", "depth_stop", "range_start", "range_stop", "sample_count")
_NUMBERS = (*_AXES, "latitude", "longitude")
_WINDOW = 32 * 2**20  # Bytes that are read at once, and so the most in a row.


def is_echoview_sv(head: bytes) -> bool:
    """Tell such an export by the name of its first column."""
    return bool(_HEADER.match(head))


@dataclass(frozen=True)
class _Layout:
    """How the rows are written."""

    separator: bytes
    names: list[str]

    def with_points(self, text: bytes) -> bytes:
        """Give text with decimal points. A comma is one where it does not part the columns."""
        return text if self.separator == b"," else text.replace(b",", b".")

    def split(self, row: bytes) -> tuple[bytes, bytes]:
        """Part a row into its named columns and its samples."""
        row = row.replace(b'"', b"").rstrip(self.separator + b" \r")
        *named, samples = row.split(self.separator, len(self.names))
        return self.separator.join(named), samples


def _layout_of(file: File) -> _Layout:
    header = file.read(0, 4096).tobytes().partition(b"\n")[0]
    separator = _HEADER.findall(header)[0]
    names = re.findall(r"[a-z_]+", header.decode("utf-8-sig", "replace").lower())
    if missing := [name for name in (*_CLOCK, *_NUMBERS) if name not in names]:
        raise InputError(
            f"{file} has no column {missing[0].capitalize()}, so it is not Echoview's export of "
            "Sv. Export the variable's data values, or open the raw files."
        )
    return _Layout(separator, names[: names.index("sample_count") + 1])


def _scan(file: File, layout: _Layout) -> Arrays:
    """Give where each row lies, its number of samples, and the text of all the named columns."""
    rows, heads = [], []
    position = 0
    while position < file.size:
        data = file.read(position, position + _WINDOW).tobytes()
        if position + len(data) < file.size:
            data, newline, _ = data.rpartition(b"\n")
            if not newline:
                raise InputError(f"{file} has a row of over 32 MB. Export fewer samples.")
        for row in data.split(b"\n"):
            head, samples = layout.split(row)
            if position and head.count(layout.separator) == len(layout.names) - 1:
                rows.append((position, len(row), samples.count(layout.separator) + 1))
                heads.append(layout.with_points(head))
            position += len(row) + 1
    text = np.frombuffer(b"\n".join(heads), np.uint8)
    return {"rows": np.array(rows, np.int64).reshape(-1, 3), "heads": text}


def _pings(file: File, layout: _Layout, heads: bytes) -> pd.DataFrame:
    """Parse the named columns, and add each ping's `time`."""
    types = dict.fromkeys((*_NUMBERS, "ping_milliseconds"), float) | dict.fromkeys(_CLOCK[:2], str)
    try:
        pings = pd.read_csv(
            io.BytesIO(heads),
            sep=layout.separator.decode(),
            names=layout.names,
            dtype=types,
            skipinitialspace=True,
        )
        day = pd.to_datetime(pings["ping_date"].str.strip(), format="ISO8601")
        clock = pd.to_timedelta(pings["ping_time"].str.strip())
    except ValueError as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"{file} is not as Echoview wrote it ({cause}). It needs plain numbers, dates such as "
            "2018-10-22 and times such as 01:27:45. Export it again."
        ) from None
    return pings.assign(time=day + clock + pd.to_timedelta(pings["ping_milliseconds"], "ms"))


@dataclass(frozen=True)
class _Reader:
    file: File
    layout: _Layout
    axes: np.ndarray
    longest_row: int

    def __call__(self, records: np.ndarray) -> Samples:
        axes = self.axes[records["setting"]]
        sv = np.full((records.size, axes["count"].max()), np.nan, np.float32)
        for ping, position, size in zip(sv, records["position"], axes["count"], strict=True):
            row = self.file.read(position, position + self.longest_row).tobytes()
            samples = self.layout.with_points(self.layout.split(row.partition(b"\n")[0])[1])
            try:
                ping[:size] = np.array(samples.split(self.layout.separator), float)
            except ValueError as error:
                raise InputError(
                    f"{self.file} has a row of Sv that cannot be read ({error}). Export it again."
                ) from None
        return Samples(decoded(sv), axes["start"], axes["spacing"])


def open_echoview_sv(file: File) -> Recording:
    """Index an export. It states no frequency, so that is taken from a name such as ``38kHz``."""
    layout = _layout_of(file)
    index = cached("index", file.identity(), lambda: _scan(file, layout))
    if not len(index["rows"]):
        raise InputError(f"{file} holds no pings. Leave it out, or export it again.")
    pings = _pings(file, layout, index["heads"].tobytes())
    pings[["position", "bytes", "found"]] = index["rows"]
    is_whole = pings["found"].eq(pings["sample_count"]) & pings[["time", *_AXES]].notna().all(
        axis=1
    )
    pings = pings[is_whole & (pings["range_stop"] > pings["range_start"])]
    if pings.empty:
        raise InputError(f"{file} has no row with its Sample_count of samples. Export it again.")

    # The limits are the outer edges of the first and the last sample.
    extent = pings["range_stop"] - pings["range_start"]
    spacing = extent / pings["found"]
    slope = (pings["depth_stop"] - pings["depth_start"]) / extent
    settings = settings_table(
        len(pings),
        count=pings["found"],
        start=(pings["range_start"] + spacing / 2).round(7),
        spacing=spacing.round(9),
        depth_per_range=slope.round(6),
    )
    _, first, number = np.unique(settings.view(f"V{settings.itemsize}"), True, True)
    time = nanoseconds(pings["time"].to_numpy())
    depth = pings["depth_start"] - slope * pings["range_start"]
    frequency = named_frequency(file.path.rpartition("/")[2].replace("_", " "))
    dropped = len(index["rows"]) - len(pings)
    return Recording(
        str(file),
        "Echoview export",
        [("unknown" if np.isnan(frequency) else f"{frequency / 1e3:g} kHz", frequency)],
        settings[first],
        table(
            RECORD, time.size, time=time, position=pings["position"], setting=number, depth=depth
        ),
        _Reader(file, layout, settings[first], int(pings["bytes"].max())),
        table(FIX, time.size, time=time, latitude=pings["latitude"], longitude=pings["longitude"]),
        warnings=[f"has {count(dropped, 'row')} cut short or damaged, left out"] if dropped else [],
    )
