"""How a black box is learned: the trainer's settings, and those of real steps and world models."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from heatpilot.shared.steps import STEPS_PER_DAY
from heatpilot.shared.validation import read_toml, validate
from heatpilot.trainer.algorithms.settings import TrainingSettings

Preset = Literal["default", "paper"]
EPISODE_DAYS = 14
EPISODE_STEPS = EPISODE_DAYS * STEPS_PER_DAY


class BlackBoxSettings(TrainingSettings):
    preset: Preset = "default"
    model_free_episodes: int = Field(10, ge=0, le=1000)  # of the learner that is shown beside it
    beta: float = Field(1000.0, ge=0, le=1e9)

    # The default preset fits and trains after so many days of real steps.
    training_days: tuple[Annotated[int, Field(ge=2, le=10_000)], ...] = Field(
        (2, 7, 14, 28), min_length=1, max_length=1000
    )
    model_updates: int = Field(250, ge=1, le=1_000_000)
    later_updates: int = Field(60, ge=1, le=10_000_000)
    updates: int = Field(120, ge=1, le=10_000_000)
    validations: int = Field(2, ge=1, le=10_000)
    episodes: int = Field(64, ge=1, le=8192)
    # The world model tells the season from the length of the day.
    steps: int = Field(96, ge=STEPS_PER_DAY, le=192)
    practice_weeks: int = Field(128, ge=8, le=4096)
    own_share: float = Field(0.9, ge=0, le=1)
    exact_share: float = Field(0.8, ge=0, le=1)
    last_comfort_price: float = Field(8.0, gt=0, le=1000)
    comfort_softness: float = Field(0.08, gt=0, le=10)
    roughness_price: float = Field(0.0, ge=0, le=10)
    generated_homes: int = Field(0, ge=0, le=0)

    # Learning from single steps: model-free, or with the paper's world model.
    real_episodes: int = Field(10, ge=1, le=1000)
    action_levels: int = Field(11, ge=2, le=1001)
    batch: int = Field(256, ge=8, le=65_536)
    money_weight: float = Field(0.2, ge=0, le=100)
    hypernetwork_width: int = Field(1024, ge=8, le=4096)


_MARGINS = {"exact_share", "own_share", "comfort_softness", "last_comfort_price", "roughness_price"}
_FROM_STEPS: dict[str, Any] = {
    "discount": 0.97,
    "learning_rate": 1e-3,
    "critic_learning_rate": 3e-3,
    "target_entropy": -1.0,
}
_PAPER: dict[str, Any] = {
    "beta": 0.1,
    "discount": 0.99,
    "learning_rate": 5e-5,
    "critic_learning_rate": 2e-4,
    "batch": 1024,
    "width": 100,
    "depth": 2,
    "money_weight": 0.0,
}


def plant_settings(given: dict[str, Any], source: object = "settings") -> BlackBoxSettings:
    """What is given outranks the defaults of its preset and mode."""
    asked = validate(BlackBoxSettings, given, source)
    is_paper = asked.preset == "paper"
    defaults = _FROM_STEPS | _PAPER if is_paper else _FROM_STEPS if asked.is_model_free else {}
    return validate(BlackBoxSettings, defaults | asked.model_dump(exclude_unset=True), source)


def read_plant_settings(
    config: Path | None, defaults: dict[str, Any], **options: object
) -> BlackBoxSettings:
    """The options outrank the file, and that the defaults."""
    chosen = {name: value for name, value in options.items() if value is not None}
    given = defaults | (read_toml(config) if config else {}) | chosen
    return plant_settings(given, config or "the options")


def for_real_home(settings: BlackBoxSettings) -> BlackBoxSettings:
    """The settings with `train`'s margins, as a home's sensors are worse than a simulator's."""
    margins = TrainingSettings().model_dump(include=_MARGINS - settings.model_fields_set)
    return settings.model_copy(update=margins)


def model_free_rival(settings: BlackBoxSettings) -> BlackBoxSettings:
    """The same SAC with the same reward, on real steps alone."""
    if settings.preset == "paper":
        given = settings.model_dump()
    else:
        given = settings.model_dump(include={"seed", "action_levels", "batch", "money_weight"})
    episodes = settings.model_free_episodes
    return plant_settings(given | {"mode": "model-free", "real_episodes": episodes})
