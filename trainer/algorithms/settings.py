"""How an actor is trained. One set of defaults serves every house."""

import re
from collections import ChainMap
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from heatpilot.shared.validation import Frozen, read_toml, validate

_MAX_ACTIVATIONS = 200_000_000  # about 4 GB


class TrainingSettings(Frozen):
    # "model" is short-horizon actor-critic through the plant, and "model-free" is SAC.
    mode: Literal["model", "model-free"] = "model"
    seed: int = Field(0, ge=0, le=2**31)
    updates: int = Field(1000, ge=1, le=10_000_000)
    validations: int = Field(20, ge=1, le=10_000)
    # An update simulates `steps` steps of each of `episodes` episodes.
    episodes: int = Field(96, ge=1, le=8192)
    steps: int = Field(96, ge=1, le=192)
    learning_rate: float = Field(0.01, gt=0, le=0.1)
    critic_learning_rate: float = Field(0.003, gt=0, le=0.1)
    discount: float = Field(0.999, ge=0.5, lt=1)
    target_entropy: float = Field(-10.0, ge=-50, le=1)
    width: int = Field(64, ge=4, le=512)
    depth: int = Field(3, ge=1, le=8)
    # The price of discomfort rises from the first to the last, and its onset sharpens.
    first_comfort_price: float = Field(2.0, gt=0, le=1000)
    last_comfort_price: float = Field(15.0, gt=0, le=1000)
    # The price of a kelvin for a step, times the width in kelvin over which it sets in.
    comfort_softness: float = Field(0.2, gt=0, le=10)
    roughness_price: float = Field(0.03, ge=0, le=10)
    practice_weeks: int = Field(512, ge=8, le=4096)
    own_share: float = Field(0.6, ge=0, le=1)
    exact_share: float = Field(0.5, ge=0, le=1)  # of episodes, which have no gateway's faults
    # Above zero, the actor is for any house: it trains on so many, and learns to tell them apart.
    generated_homes: int = Field(0, ge=0, le=20_000)
    device: str = "cpu"
    # Whether torch.compile fuses each step. Unless it is set, on a GPU that has the tools for it.
    compile: bool | None = None

    @field_validator("device")
    @classmethod
    def _require_known_device(cls, given: str) -> str:
        if not re.fullmatch(r"cpu|cuda(:(0|[1-9][0-9]?))?", name := given.strip().lower()):
            raise ValueError("use cpu, cuda, or one of several GPUs such as cuda:1")
        return name

    @model_validator(mode="after")
    def _require_room(self) -> Self:
        if self.episodes * self.steps * self.width * self.depth > _MAX_ACTIVATIONS:
            raise ValueError(
                f"episodes x steps x width x depth must stay under {_MAX_ACTIVATIONS:,}"
            )
        return self

    @property
    def is_model_free(self) -> bool:
        return self.mode == "model-free"


MODEL_FREE: dict[str, Any] = {
    "updates": 6000,
    "episodes": 64,
    "steps": 8,
    "learning_rate": 0.003,
    "critic_learning_rate": 0.008,
    "discount": 0.9,
    "target_entropy": -5.0,
    "first_comfort_price": 4.0,
    "last_comfort_price": 25.0,
}
FINE_TUNING: dict[str, Any] = {
    "updates": 160,
    "validations": 8,
    "episodes": 112,
    "steps": 80,
    "learning_rate": 0.004,
    "first_comfort_price": 10.0,
    "last_comfort_price": 12.0,
    "practice_weeks": 256,
}


def choose_settings(
    given: dict[str, Any], source: object, *presets: dict[str, Any]
) -> TrainingSettings:
    """Settings in which what is given outranks the mode's defaults, and those the presets."""
    of_mode = MODEL_FREE if given.get("mode") == "model-free" else {}
    return validate(TrainingSettings, dict(ChainMap(given, of_mode, *reversed(presets))), source)


def read_settings(
    config: Path | None, seed: int | None, *presets: dict[str, Any], device: str | None = None
) -> TrainingSettings:
    """Settings from a TOML file. The seed and the device given here outrank it."""
    given = (read_toml(config) if config else {}) | ({} if seed is None else {"seed": seed})
    settings = choose_settings(given, config, *presets)
    if device is None:
        return settings
    return validate(TrainingSettings, settings.model_dump() | {"device": device}, "`device=`")
