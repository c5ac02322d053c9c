"""The sections of a recipe that set the noise filters."""

from typing import Annotated

from pydantic import Field

from .sections import Count, Decibels, Positive, Step


class ImpulseNoise(Step):
    """Arguments of `remove_impulse_noise`."""

    threshold: Positive = 10.0
    height: Positive = 3.0
    pings: Count = 1


class AttenuatedPings(Step):
    """Arguments of `remove_attenuated_pings`."""

    threshold: Positive = 8.0
    pings: Count = 30


class TransientNoise(Step):
    """Arguments of `remove_transient_noise`."""

    threshold: Positive = 12.0
    height: Positive = 50.0
    pings: Count = 25
    depth: float = 250.0


class BackgroundNoise(Step):
    """Arguments of `remove_background_noise`."""

    pings: Count = 40
    height: Positive = 10.0
    snr: Annotated[float, Field(ge=-50, le=50)] = 10.0
    max_noise: Decibels = -125.0
    absorption: Annotated[float, Field(ge=0, le=2)] | None = None
