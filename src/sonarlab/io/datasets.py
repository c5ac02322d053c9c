"""Sv or MVBS that is already calibrated, as any version of echopype or sonarlab writes it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..model.chunks import CHUNK_SAMPLES, ping_chunks
from ..model.echogram import ACOUSTICS, DIMS, GEOMETRY, check, notes
from ..model.errors import InputError
from ..model.time import nanoseconds
from ..model.transducers import named_frequency
from .calibration import acoustics, per_ping
from .codes import decoded
from .recording import FIX, RECORD, Recording, Samples, count, settings_table, table

_SAMPLE = "range_sample"
_LOWEST = 1000.0  # Hz. Anything less was meant as kHz.


def _load(array: xr.DataArray | xr.Variable) -> np.ndarray:
    return array.compute(scheduler="sync").values


def _standard(data: xr.Dataset, name: str) -> xr.Dataset:
    """Give the dimensions and variables the names that echopype 0.12 uses."""
    data = data.rename(MVBS="Sv") if "MVBS" in data and "Sv" not in data else data
    if "Sv" not in data:
        raise InputError(
            f"{name} has no Sv variable. If echopype converted it, open the raw files "
            "themselves, or what echopype.calibrate.compute_Sv returns."
        )
    if "ping_time" not in data["Sv"].dims or data["ping_time"].dtype.kind != "M":
        raise InputError(f"{name} has no ping times. Add a ping_time coordinate of UTC times.")
    data = data.squeeze([dim for dim in ("beam", "quadrant") if data.sizes.get(dim) == 1])
    for dim in {"frequency", "frequency_nominal"} & set(data["Sv"].dims):
        has_names = "channel" in data.variables and data["channel"].dims == (dim,)
        data = data.drop_indexes(dim, errors="ignore")
        data = data.swap_dims({dim: "channel"}) if has_names else data.rename_dims({dim: "channel"})
    if "channel" not in data["Sv"].dims:
        names = (
            [str(data["channel"].item())] if "channel" in data and data["channel"].size == 1 else []
        )
        data = data.drop_vars("channel", errors="ignore")
        data = data.assign(Sv=data["Sv"].expand_dims("channel"))
        data = data.assign_coords(channel=names) if names else data
    others = set(data["Sv"].dims) - {"channel", "ping_time"}
    if len(others) != 1 or not data["Sv"].size:
        raise InputError(
            f"{name}: Sv has the sizes {dict(data['Sv'].sizes)}, but needs samples along "
            "channel, ping_time and one axis of range or depth."
        )
    if (sample := others.pop()) != _SAMPLE:
        data = data.drop_vars(_SAMPLE, errors="ignore").drop_indexes(sample, errors="ignore")
        data = data.rename_dims({sample: _SAMPLE})
    if "echo_range" not in data and "range" in data:
        data = data.rename_vars(range="echo_range")
    if "echo_range" not in data and "depth" not in data:
        raise InputError(f"{name} has no echo_range or depth. Add one of them, in metres.")
    axis = data["echo_range" if "echo_range" in data else "depth"]
    if np.nansum(np.diff(_first_ping(axis.variable))) < 0:
        data = data.isel({_SAMPLE: slice(None, None, -1)})
    if data["Sv"].attrs.get("units", "dB").replace("^", "").strip() in ("m-1", "1/m", "m2/m3"):
        raise InputError(f"{name} has linear Sv. Convert it to decibels: 10 * np.log10(sv).")
    return _in_order(data)


def _first_ping(axis: xr.Variable) -> np.ndarray:
    return _load(axis.isel(channel=0, ping_time=0, missing_dims="ignore"))


def _in_order(data: xr.Dataset) -> xr.Dataset:
    """Sort stretches that were joined out of order. Times that overlap are repaired later."""
    time = data["ping_time"].values
    runs = np.split(np.arange(time.size), np.flatnonzero(time[1:] < time[:-1]) + 1)
    if len(runs) == 1 or min(map(len, runs)) < 3:
        return data
    order = np.concatenate(sorted(runs, key=lambda run: time[run[0]]))
    if not (time[order][1:] >= time[order][:-1]).all():
        return data
    repairs = [*notes(data), f"sorted {len(runs)} stretches of pings by time"]
    return data.isel(ping_time=order).assign_attrs(repairs="\n".join(repairs))


def _channels(data: xr.Dataset, source: str) -> list[tuple[str, float]]:
    places: list[Any] = [data.variables, data.attrs, data["Sv"].attrs]
    stated = [p[n] for p in places for n in ("frequency_nominal", "frequency") if n in p]
    values = (
        _load(stated[0]) if stated and isinstance(stated[0], xr.Variable) else [*stated, np.nan][0]
    )
    frequencies = np.broadcast_to(np.asarray(values, float), data.sizes["channel"]).tolist()
    if low := [hz for hz in frequencies if hz < _LOWEST]:
        raise InputError(
            f"{source} has a frequency of {low[0]:g} Hz, which no echosounder has. Give it in Hz."
        )
    if "channel" in data.coords:
        named = zip(map(str, data["channel"].values), frequencies, strict=True)
        return [(name, named_frequency(name) if np.isnan(hz) else hz) for name, hz in named]
    names = [f"{f / 1e3:g} kHz" if f == f else "unknown" for f in frequencies]
    names = [name + f" ({i + 1})" * (names.count(name) > 1) for i, name in enumerate(names)]
    return list(zip(names, frequencies, strict=True))


def _fit(values: np.ndarray) -> np.ndarray:
    """Give (start, step, count) of rows that are evenly spaced apart from NaN."""
    good = np.isfinite(values)
    first = good.argmax(axis=-1)
    last = values.shape[-1] - 1 - good[..., ::-1].argmax(axis=-1)
    near, far = (np.take_along_axis(values, i[..., None], -1)[..., 0] for i in (first, last))
    step = (far - near.astype(float)) / np.maximum(last - first, 1)
    return np.stack([near - first * step, step, np.where(good.sum(axis=-1) > 1, last + 1, 0)])


def _is_even(axis: np.ndarray) -> bool:
    """Say whether an axis has one step throughout, and few gaps. Padding at its ends may be NaN."""
    known = np.flatnonzero(np.isfinite(axis))
    if known.size < 2:
        return True  # The ping is empty.
    steps = np.diff(axis[known]) / np.diff(known)
    return bool(np.ptp(steps) <= 0.05 * abs(steps.mean()) and 2 * known.size > np.ptp(known))


def _axes(data: xr.Dataset, variable: str, name: str) -> np.ndarray:
    """Give (3, channel, ping) start, step and count, reading whole pings only if padded."""
    axis = data[variable].variable.transpose("channel", "ping_time", ..., missing_dims="ignore")
    samples = data.sizes[_SAMPLE]
    if samples < 2 or not _is_even(_first_ping(axis)):
        raise InputError(f"{name}: {variable} is not evenly spaced. Put Sv on an even grid first.")
    if "ping_time" not in axis.dims:
        fitted = _fit(_load(axis)).reshape(3, -1, 1)
    else:
        parts, size = [], max(1, CHUNK_SAMPLES // samples)
        for start in range(0, data.sizes["ping_time"], size):
            block = axis.isel(ping_time=slice(start, start + size))
            near, far = (_load(block[..., end]).astype(float) for end in (0, -1))
            whole = np.stack([near, (far - near) / (samples - 1), np.full(near.shape, samples)])
            parts.append(whole if np.isfinite(whole).all() else _fit(_load(block)))
        fitted = np.concatenate(parts, axis=-1).reshape(3, -1, data.sizes["ping_time"])
    return np.broadcast_to(fitted, (3, data.sizes["channel"], data.sizes["ping_time"]))


def _is_binned(data: xr.Dataset) -> bool:
    return "MVBS" in data.attrs.get("processing_function", "") or "binning_mode" in data["Sv"].attrs


def _filled(values: np.ndarray) -> np.ndarray:
    """Interpolate (channel, ping) values across pings that have none, as when heave drops out."""
    return pd.DataFrame(values.T).interpolate(limit_direction="both").to_numpy().T


def _geometry(data: xr.Dataset, name: str, transducer_depth: float | None, upward: bool) -> Any:
    """Give start, spacing, count, transducer depth and depth per range, on (channel, ping)."""
    half = 0.5 * _is_binned(data)  # echopype labels a bin by its near edge.
    if "echo_range" not in data:
        if upward:
            raise InputError(f"{name} is already on a depth axis. Open it without upward=True.")
        top, spacing, samples = _axes(data, "depth", name)
        draft = transducer_depth or 0.0
        return top + half * spacing - draft, spacing, samples, draft, 1.0
    start, spacing, samples = _axes(data, "echo_range", name)
    depth: Any = np.nan_to_num(per_ping(data, "water_level"))
    slope: Any = 1.0
    if "depth" in data and _SAMPLE in data["depth"].dims:
        top, step, _ = _axes(data, "depth", name)
        with np.errstate(invalid="ignore"):
            slope = np.round(step / spacing, 9)
        depth, slope = _filled(top - slope * start), _filled(slope)
    return start + half * spacing, spacing, samples, depth, slope


def _pings_present(sv: xr.Variable) -> np.ndarray | bool:
    """Mark the pings that each channel made, if the first few show that channels take turns."""

    def present(start: int, size: int) -> np.ndarray:
        return ~np.isnan(_load(sv[:, start : start + size])).all(axis=2)

    size = max(1, CHUNK_SAMPLES // sv.shape[2])
    first = present(0, min(32, size)) if sv.shape[0] > 1 else np.ones((1, 1), bool)
    first = first[first.any(axis=1)].astype(int)
    if (first @ first.T).all():
        return True
    return np.concatenate([present(start, size) for start in range(0, sv.shape[1], size)], axis=1)


@dataclass(frozen=True)
class _Reader:
    sv: xr.Variable
    axes: np.ndarray

    def __call__(self, records: np.ndarray) -> Samples:
        axes = self.axes[records["setting"]]
        pings, order = np.unique(records["position"], return_inverse=True)
        is_dense = pings[-1] - pings[0] < 4 * pings.size
        wanted = slice(pings[0], pings[-1] + 1) if is_dense else pings
        sv = _load(self.sv[axes["channel"][0], wanted, : axes["count"].max()]).astype(np.float32)
        sv = sv[pings[order] - pings[0] if is_dense else order]
        return Samples(decoded(sv), axes["start"], axes["spacing"])


def _fixes(data: xr.Dataset) -> np.ndarray:
    if "latitude" not in data or "longitude" not in data:
        return np.empty(0, FIX)
    place = data[["latitude", "longitude"]].isel(channel=0, missing_dims="ignore")
    clock = data[place["latitude"].dims[0] if place["latitude"].ndim else "ping_time"].values
    if clock.dtype.kind != "M" or not place["latitude"].count().compute(scheduler="sync"):
        return np.empty(0, FIX)
    columns = {name: _load(place[name]) for name in ("latitude", "longitude")}
    return table(FIX, clock.size, time=nanoseconds(clock), **columns)[~np.isnat(clock)]


def open_dataset(
    data: xr.Dataset, name: str, transducer_depth: float | None, upward: bool
) -> Recording:
    """Index a Dataset of Sv, leaving its samples where they are."""
    data = _standard(data, name)
    sv = data["Sv"].variable.transpose("channel", "ping_time", _SAMPLE)
    start, spacing, samples, depth, slope = _geometry(data, name, transducer_depth, upward)
    columns = {"start": start, "spacing": spacing, "count": samples, "depth_per_range": slope}
    columns |= acoustics(data) | {"channel": np.arange(sv.shape[0])[:, None]}
    own = {n: per_ping(data, n) for n in (*GEOMETRY, *ACOUSTICS) if n in data}
    depth = own.pop("transducer_depth", depth)
    time = data["ping_time"].values
    present = (samples > 0) & ~np.isnat(time) & _pings_present(sv)
    ping, channel = np.nonzero(present.T)
    if not ping.size:
        raise InputError(f"{name} holds no pings with times and ranges. Leave it out.")

    def each(values: Any) -> np.ndarray:
        return np.broadcast_to(values, present.shape)[channel, ping]

    settings = settings_table(ping.size, **{n: each(v) for n, v in (columns | own).items()})
    _, first, number = np.unique(settings.view(f"V{settings.itemsize}"), True, True)
    stamps = {
        "time": nanoseconds(time)[ping],
        "position": ping,
        "depth": np.nan_to_num(each(depth)),
    }
    untimed = int(np.isnat(time).sum())
    return Recording(
        name,
        str(data.attrs.get("instrument", "MVBS" if _is_binned(data) else "calibrated Sv")),
        _channels(data, name),
        settings[first],
        table(RECORD, ping.size, setting=number, **stamps),
        _Reader(sv, settings[first]),
        _fixes(data),
        notes(data) + [f"dropped {count(untimed, 'ping')} with no time"] * (untimed > 0),
        history=notes(data, "history") if "near_range" in data else [],
    )


def to_echopype(survey: xr.Dataset) -> xr.Dataset:
    """Give an echogram in the layout of ``echopype.calibrate.compute_Sv``.

    Parameters
    ----------
    survey : xarray.Dataset
        An echogram.

    Returns
    -------
    xarray.Dataset
        With lazy 3-D `echo_range` and `depth` in metres. echopype knows no limits, so Sv is
        NaN outside them; empty water stays -inf.

    Examples
    --------
    >>> to_echopype(sl.simulate.survey(pings=5)).depth.dims
    ('channel', 'ping_time', 'range_sample')
    """
    survey = check(survey)
    sv = survey["Sv"].variable.transpose(*DIMS)
    chunks = dict(zip(DIMS, (1, ping_chunks(survey), -1), strict=True))
    ranges = survey["range"].variable.to_base_variable().chunk().set_dims(sv.sizes).chunk(chunks)
    depth = survey["transducer_depth"].variable + survey["depth_per_range"].variable * ranges
    inside = (ranges >= survey["near_range"].variable) & (ranges < survey["far_range"].variable)
    data = survey.drop_dims("range").drop_vars(GEOMETRY).reset_coords("frequency")
    names = {"frequency": "frequency_nominal", "absorption": "sound_absorption"}
    names |= {"pulse_duration": "tau_effective", "beam_width": "beamwidth_alongship"}
    data = data.rename_vars({old: new for old, new in names.items() if old in data})
    cubes = {"Sv": sv.where(inside), "echo_range": ranges, "depth": depth}
    dims = (*DIMS[:2], _SAMPLE)
    units = {"Sv": "dB", "echo_range": "m", "depth": "m"}
    first = {
        n: (dims, cube.transpose(*DIMS).data, {"units": units[n]}) for n, cube in cubes.items()
    }
    # echopype takes the order of the dimensions from the Dataset.
    coords, attrs = {_SAMPLE: np.arange(sv.shape[2])}, data.attrs | {"processing_level": "Level 2A"}
    return xr.Dataset(first | dict(data.data_vars.variables), attrs=attrs).assign_coords(
        {**data.coords, **coords}
    )
