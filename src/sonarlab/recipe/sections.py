"""The sections of a recipe, as validated data."""

import difflib
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from ..io import Environment

type Positive = Annotated[float, Field(gt=0, le=1e9, strict=True)]
type Decibels = Annotated[float, Field(ge=-200, le=0)]
type Count = Annotated[int, Field(ge=1, le=5000)]
type Rings = tuple[Annotated[tuple[tuple[float, float], ...], Field(min_length=3)], ...]
type Size = tuple[Annotated[float, Field(ge=0)], Annotated[float, Field(ge=0)]]


class Section(BaseModel):
    """Settings that cannot be changed, and that refuse an unknown key."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                close = difflib.get_close_matches(str(key).lower(), cls.model_fields, 1)
                hint = f"did you mean {close[0]!r}?" if close else f"use {list(cls.model_fields)}"
                raise ValueError(f"unknown key {key!r}; {hint}")
        return values


class Step(Section):
    """The settings of a step that can be switched off."""

    NOT_ARGUMENTS: ClassVar[tuple[str, ...]] = ()

    enabled: bool = True

    def arguments(self) -> dict[str, Any]:
        """Give the settings that are arguments of the step's function."""
        return self.model_dump(exclude={"enabled", *self.NOT_ARGUMENTS})


class Reading(Section):
    """Arguments of `open_survey`."""

    calibration: str | None = None
    environment: Environment = Environment()
    transducer_depth: float | None = None
    upward: bool = False
    tilt: float = 0.0
    spacing: Positive | None = None
    position: tuple[float, float] | None = None
    channels: tuple[int, ...] | None = None
    log_spacing: Positive | None = None


class Seabed(Step):
    """Arguments of `find_seabed`, and the metres above it at which the water ends."""

    NOT_ARGUMENTS = ("offset", "depths_from_surface", "line")

    threshold: Decibels = -70.0
    edge: Decibels = -50.0
    offset: Annotated[float, Field(ge=0)] = 0.5
    depths_from_surface: bool = False
    line: str | None = None


class Air(Step):
    """Arguments of `find_air`."""

    threshold: Decibels = -75.0
    excess: Positive = 8.0
    offset: Annotated[float, Field(ge=0)] = 1.0


class UpperLine(Section):
    """A depth in metres above which nothing counts, and a file that replaces the line of air."""

    depth: Annotated[float, Field(ge=0)] | None = None
    line: str | None = None


class Review(Step):
    """Whether a run lists the doubtful stretches of its seabed; and a fine-tuned reviewer."""

    model: str | None = None


class Limits(Section):
    """Metres of range. Without `near`, the water starts where `find_near_field` says."""

    near: Annotated[float, Field(ge=0)] | None = None
    far: Positive | None = None


class Schools(Step):
    """Arguments of `find_schools`, and whether to keep only those in daylight."""

    NOT_ARGUMENTS = ("daylight",)

    threshold: Decibels = -70.0
    candidate: Size = (10.0, 3.0)
    link: Size = (15.0, 3.0)
    school: Size = (15.0, 3.0)
    max_pings: Annotated[int, Field(ge=1)] = 2000
    layers: bool = True
    layer_length: Positive = 1000.0
    contrast: Positive = 7.0
    daylight: bool = False


class MultifrequencyMask(Step):
    """Arguments of `multifrequency_mask`, within which schools are then sought."""

    enabled: bool = False
    threshold: Decibels = -70.0
    mean: Decibels = -60.0
    median: Count = 5
    dilation: Count = 7


class Classes(Section):
    """A person's labels; and a saved model, or else the features to train one on from them."""

    labels: str | None = None
    model: str | None = None
    features: tuple[str, ...] = ()
    kind: Literal["forest", "svm", "knn"] = "forest"


class Detection(Section):
    """For a fish finder: a fine-tuned detector, its lowest score, and how fish are counted."""

    model: str | None = None
    least: Annotated[float, Field(gt=0, lt=1)] = 0.4
    beam: Annotated[float, Field(gt=0, lt=150)] = 20.0
    predators: tuple[str, ...] = ("predator",)
    vegetation: tuple[str, ...] = ("grass",)
    uncounted: tuple[str, ...] = ("school of fish",)


class Separation(Section):
    """Arguments of `separate`. A `threshold` of "auto" is suggested from all the water."""

    threshold: Decibels | Literal["auto"] | None = None
    bottom: Decibels | None = None
    guard: tuple[Annotated[int, Field(ge=0, le=50)], Annotated[int, Field(ge=0, le=50)]] = (0, 0)
    channels: tuple[Positive | str, ...] = ()

    @field_validator("guard", mode="before")
    @classmethod
    def _both_ways(cls, guard: Any) -> Any:
        return (guard, guard) if isinstance(guard, int) else guard

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.bottom is not None and not (
            isinstance(self.threshold, float) and self.threshold <= self.bottom
        ):
            raise ValueError("bottom needs a threshold in dB that is not above it")
        return self


class Integration(Section):
    """The interval, in at most one of its three units; the layer in metres; and a least Sv."""

    metres: Positive | None = None
    seconds: Positive | None = None
    pings: Annotated[int, Field(ge=1)] | None = None
    layer: Positive | None = None
    threshold: Decibels | None = None
    dead_zone: bool = False

    @model_validator(mode="after")
    def _one_interval(self) -> Self:
        if [self.metres, self.seconds, self.pings].count(None) < 2:
            raise ValueError("give only one of metres, seconds and pings")
        return self


class Maps(Step):
    """How maps are made. `excluded` holds the rings of (longitude, latitude) round bad points."""

    method: Literal["kriging", "fuzzy", "triangulation"] = "kriging"
    outline: str | None = None
    cell: Positive | None = None
    model: Literal["spherical", "exponential", "matern", "gaussian"] | None = None
    range: Positive | None = None
    nugget: Annotated[float, Field(ge=0)] | None = None
    neighbours: Annotated[int, Field(ge=1, le=500)] | Literal["sectors"] = "sectors"
    form: Literal["sectors", "continuous", "cells", "plain"] = "sectors"
    power: Annotated[float, Field(gt=0, le=16)] = 2.0
    artefacts: bool = False
    excluded: Rings = ()

    def interpolator(self) -> Any:
        """Give the regressor that these settings describe."""
        from .. import maps

        if self.method == "kriging":
            return maps.Kriging(
                **self.model_dump(include={"model", "range", "nugget", "neighbours"})
            )
        fuzzy = self.model_dump(include={"form", "power", "artefacts"})
        return maps.Fuzzy(**fuzzy) if self.method == "fuzzy" else maps.Triangulation()


class View(Section):
    """What the widgets show, and how. It changes no result."""

    frequency: Positive | str | None = None
    colours: Literal["perceptual", "EK500"] = "perceptual"
    colour_limits: tuple[float, float] = (-82.0, -30.0)
    level_limits: tuple[float, float] = (60.0, 240.0)
    cleaned: bool = False
    seabed: bool = True
    schools: bool | None = None
    time: tuple[str, str] | None = None
    depth: tuple[float, float] | None = None
    region: str | None = None
    side: Literal["top", "bottom"] = "top"
    scatter: tuple[str, str] | None = None
    layer: Literal["estimate", "uncertainty", "error"] = "estimate"
    points: bool = True
    frame: Annotated[int, Field(ge=0)] = 0
    foreground: bool = False

    @field_validator("colour_limits", "level_limits", "depth")
    @classmethod
    def _ascending(cls, pair: tuple[float, float] | None) -> Any:
        if pair and pair[0] >= pair[1]:
            raise ValueError("it must be the lower and then the higher")
        return pair

    @field_validator("time")
    @classmethod
    def _times(cls, pair: tuple[str, str] | None) -> Any:
        return pair and tuple(str(np.datetime64(each.removesuffix("Z"), "ms")) for each in pair)
