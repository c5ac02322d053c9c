"""The numbers that Echoview writes in place of Sv, which outlive conversion to other formats."""

import numpy as np


def decoded(sv: np.ndarray) -> np.ndarray:
    """Turn -999 into empty water; and 999, ±9999 and ±9.9e37 into no data. It changes `sv`."""
    sv[(sv >= 999) | ((sv <= -9999) & (sv != -np.inf))] = np.nan
    sv[sv <= -999] = -np.inf
    return sv
