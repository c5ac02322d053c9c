"""How much each candidate looks like the seabed, from one ping.

No single measure decides. Each adds to or takes from a score, which is above zero for an echo
that is more like the seabed than like animals. A soft seabed is weaker than many schools, and
makes up for that by its sharpness, by the silence behind it and by its second echo.
"""

import numpy as np

from .candidates import (
    HAS_REPEAT,
    HIDING,
    IS_HIDDEN,
    IS_REPEAT,
    RISE,
    SILENCE,
    STEP,
    STRENGTH,
    THICKNESS,
)

# Each table gives the score at some values of a measure, and is interpolated between them.
_BY_STRENGTH = {-60: -1.6, -48: -0.5, -35: 0.0, -25: 0.4, -12: 1.4, 0: 2.4}  # dB re 1 m2/m2
_BY_CONTRAST = {6: -3.5, 10: -2.0, 15: -0.7, 25: 0.0, 35: 0.4}  # dB over the quieter side
_BY_HIDING = {-15: -2.0, 0: -0.9, 12: -0.4, 25: 0.2}  # dB
_BY_STEP = {4: 0.0, 15: 0.2}  # dB, either way
_BY_THICKNESS = {0.015: 0.0, 0.05: -0.35, 0.2: -0.9, 0.5: -1.5}  # Shares of the range
_BY_WITNESS = {4: -1.8, 10: 0.1}  # dB of rise on the channel that agrees best

# A thick echo with the same water on both sides is a body of animals, so thickness weighs more.
_THICKNESS_BY_STEP = {4: 2.5, 12: 1.0}
_THICKNESS_IF_ENDLESS = 0.5
_WORST_THICKNESS = -1.5

# A soft seabed has little else to show than that its echo is a thin line, clear of the water.
_BY_THINNESS = {0.003: 0.35, 0.015: 0.0}
_THINNESS_BY_RISE = {15: 0.0, 20: 1.0}

# The water goes on behind a dense layer. What follows a seabed is mostly 50 dB under its peak, or
# at least quite unlike the water ahead.
_BY_SILENCE = {28: -1.3, 40: -0.9, 50: 0.0}
_SILENCE_BY_STEP = {-18: 0.0, -10: 1.0, 15: 1.0, 22: 0.0}
_SILENCE_BY_STRENGTH = {-19: 1.0, -14: 0.0}  # No layer is so strong.

_IS_REPEAT = -2.5
_IS_HIDDEN = -0.8
_HAS_REPEAT = 0.4


def _scored(values: np.ndarray, table: dict) -> np.ndarray:
    return np.interp(values, list(table), list(table.values()))


def evidence(echoes: np.ndarray) -> np.ndarray:
    """Score rows of candidates by what their own channel shows."""
    step = echoes[:, STEP]
    is_endless = np.isnan(step)
    step = np.where(is_endless, 0, step)
    weight = np.where(is_endless, _THICKNESS_IF_ENDLESS, _scored(abs(step), _THICKNESS_BY_STEP))
    may_be_layer = _scored(step, _SILENCE_BY_STEP) * _scored(
        echoes[:, STRENGTH], _SILENCE_BY_STRENGTH
    )
    return (
        _scored(echoes[:, STRENGTH], _BY_STRENGTH)
        + _scored(echoes[:, RISE] - np.minimum(step, 0), _BY_CONTRAST)
        + _scored(echoes[:, HIDING], _BY_HIDING)
        + _scored(abs(step), _BY_STEP)
        + np.maximum(weight * _scored(echoes[:, THICKNESS], _BY_THICKNESS), _WORST_THICKNESS)
        + _scored(echoes[:, THICKNESS], _BY_THINNESS) * _scored(echoes[:, RISE], _THINNESS_BY_RISE)
        + np.nan_to_num(_scored(echoes[:, SILENCE], _BY_SILENCE)) * may_be_layer
        + _IS_REPEAT * echoes[:, IS_REPEAT]
        + _IS_HIDDEN * echoes[:, IS_HIDDEN]
        + _HAS_REPEAT * echoes[:, HAS_REPEAT]
    )


def agreement(rises: np.ndarray) -> np.ndarray:
    """Score candidates by their greatest rise on another channel, which is NaN if none can tell.

    A false seabed is a late echo of one channel's earlier ping, so the others do not have it.
    """
    return np.nan_to_num(_scored(rises, _BY_WITNESS))
