"""Echograms with planted values."""

import contextlib

import dask
import numpy as np

from sonarlab.model import make_echogram

START = np.datetime64("2024-01-01", "ns")


def seconds(values):
    return START + (np.asarray(values, float) * 1e9).round().astype("m8[ns]")


def grid(sv, spacing=0.5, times=None, frequency=None, **variables):
    """Make an echogram whose first sample starts at 0 m, with a ping each second."""
    sv = np.array(sv, np.float32, ndmin=3)
    return make_echogram(
        sv,
        frequency=frequency or [38e3, 120e3, 200e3][: len(sv)],
        ping_time=seconds(np.arange(sv.shape[1]) if times is None else times),
        range=(np.arange(sv.shape[2]) + 0.5) * spacing,
        **variables,
    )


def flat(pings, samples, value=-np.inf):
    return np.full((pings, samples), value, np.float32)


def speckle(pings, samples, mean, seed=0):
    fading = np.random.default_rng(seed).exponential(size=(pings, samples))
    return (mean + 10 * np.log10(fading)).astype(np.float32)


def linear(sv):
    return 10 ** (np.asarray(sv, float) / 10)


@contextlib.contextmanager
def nothing_computes():
    def refuse(*_, **__):
        raise AssertionError("something was computed")

    with dask.config.set(scheduler=refuse):
        yield
