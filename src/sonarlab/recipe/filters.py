"""The sections of a recipe that set the noise filters."""

from typing import Annotated

from pydantic import Field

from .sections import Count, Decibels, Positive, Step


class ImpulseNoise(Step):
    """Arguments of `remove_impulse_noise`."""

    threshold: Positive = 10.0
    height: Positive = 3.0
    pings: Count = 1
    seconds: Positive = 20.0


class AttenuatedPings(Step):
    """Arguments of `remove_attenuated_pings`."""

    threshold: Positive = 3.5
    pings: Count = 40
    seconds: Positive = 300.0


class TransientNoise(Step):
    """Arguments of `remove_transient_noise`."""

    threshold: Positive = 12.0
    height: Positive = 50.0
    pings: Count = 25
    depth: float = 250.0
    seconds: Positive = 125.0


class FalseSeabed(Step):
    """Arguments of `remove_false_seabed`."""

    threshold: Positive = 7.5
    descent: Positive = 50.0
    seconds: Positive = 1200.0
    max_frequency: Positive = 80e3


class BackgroundNoise(Step):
    """Arguments of `remove_background_noise`."""

    pings: Count = 40
    height: Positive = 10.0
    snr: Annotated[float, Field(ge=-50, le=50)] = 10.0
    max_noise: Decibels = -125.0
    absorption: Annotated[float, Field(ge=0, le=2)] | None = None
    seconds: Positive = 200.0
