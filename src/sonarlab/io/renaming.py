"""Keeping a transducer one channel, when its name changes between files."""

import difflib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..model.errors import InputError
from .recording import Recording


def as_first_named(recordings: Sequence[Recording]) -> tuple[list[Recording], list[str]]:
    """Give a channel its first name in every file, where a new name takes an old one's place."""
    frequencies: dict[str, float] = {}
    first_names: dict[str, str] = {}
    renamed = []
    for recording in sorted(recordings, key=lambda each: np.median(each.records["time"])):
        pinged = [recording.channels[n] for n in np.unique(recording.settings["channel"])]
        present = {first_names[name] for name, _ in pinged if name in first_names}
        if len(present) < sum(name in first_names for name, _ in pinged):
            raise InputError(
                f"{recording.name} holds two channels that earlier files held in turn, at one "
                "frequency. Open the files of each set-up on their own."
            )
        for name, frequency in (each for each in pinged if each[0] not in first_names):
            absent = [
                old for old, hz in frequencies.items() if hz == frequency and old not in present
            ]
            first_names[name] = [*difflib.get_close_matches(name, absent, 1, 0.0), name][0]
            frequencies[first_names[name]] = frequency
            present.add(first_names[name])
        channels = [(first_names.get(name, name), hz) for name, hz in recording.channels]
        renamed.append(replace(recording, channels=channels))
    repairs = [f"took {new} for {old}, renamed" for new, old in first_names.items() if new != old]
    return renamed, repairs
