"""The actor file: its inputs, its metadata, and running it. docs/formats.md describes it."""

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import ConfigDict, Field

from heatpilot.shared.arrays import Floats
from heatpilot.shared.guard import Limits
from heatpilot.shared.ids import short_id
from heatpilot.shared.schedule import DEFAULT_SCHEDULE, Schedule
from heatpilot.shared.steps import HORIZON_SLOTS, STEP_S, TimezoneName
from heatpilot.shared.thermostat import Thermostat
from heatpilot.shared.validation import Frozen, UserError, read_bytes, validate

FORMAT = 1
ACTOR_NAME = "actor.onnx"
METADATA_KEY = "heatpilot"
MAX_ACTOR_BYTES = 20_000_000
OUTPUT_NAMES = ("modulation", "next_memory")


class Observation(NamedTuple):
    """The actor's inputs apart from its memory. B is the batch and A the number of actuators.

    The actor fills the slots past `known_slots` itself, exactly as in training, so any finite
    number may stand there. Only slot 0 of `outdoor_c` is always read.
    """

    indoor_c: Floats  # (B,)
    applied: Floats  # (B, A)
    outdoor_c: Floats  # (B, 96)
    solar_w_m2: Floats  # (B, 96)
    price: Floats  # (B, 96)
    lower_c: Floats  # (B, 96), at the end of each slot
    upper_c: Floats  # (B, 96)
    known_slots: Floats  # (B, 3): price, outdoor, solar
    hour_of_week: Floats  # (B,)


INPUT_NAMES = (*Observation._fields, "memory")


class ActorInfo(Frozen):
    """The file's metadata. Other tools may add keys of their own."""

    model_config = ConfigDict(extra="ignore")

    format: int = FORMAT
    step_s: int = STEP_S
    origin: str = ""
    house: dict[str, Any] | None = None
    limits: Limits = Limits()
    schedule: Schedule = DEFAULT_SCHEDULE
    timezone: TimezoneName | None = None
    thermostat: Thermostat = Thermostat()
    # Modulation that holds the room one kelvin above outdoors: the slope of a weather curve.
    modulation_per_k: float | None = Field(None, gt=0)
    trained_on: dict[str, tuple[float, float]] = Field(default_factory=dict)
    scores: dict[str, float] = Field(default_factory=dict)


def load_onnxruntime() -> Any:
    # It reads this as it is imported, and sends telemetry without it.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    return onnxruntime


class ActorFile:
    """An actor that has loaded and passed a trial decision."""

    def __init__(self, content: bytes, source: object) -> None:
        onnxruntime = load_onnxruntime()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        try:
            self._session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise UserError(f"{source}: damaged, or not an ONNX file ({error})") from None
        self.id = short_id(content)
        self.info = _read_info(self._session.get_modelmeta().custom_metadata_map, source)

        shapes = {tensor.name: tensor.shape for tensor in self._session.get_inputs()}
        if set(shapes) != set(INPUT_NAMES):
            raise UserError(f"{source}: its inputs are not {', '.join(INPUT_NAMES)}")
        try:
            self.actuators, self.memory_size = int(shapes["applied"][1]), int(shapes["memory"][1])
            self._try_decision()
        except Exception as error:
            raise UserError(f"{source}: fails a trial decision ({error})") from None

    @classmethod
    def load(cls, path: Path | str) -> "ActorFile":
        return cls(read_bytes(Path(path), MAX_ACTOR_BYTES), path)

    def empty_memory(self, batch: int = 1) -> Floats:
        return np.zeros((batch, self.memory_size), dtype=np.float32)

    def act(self, observation: Observation, memory: Floats) -> tuple[Floats, Floats]:
        """The proposed modulation (B, A) and the next memory (B, M)."""
        tensors = (np.asarray(tensor, dtype=np.float32) for tensor in (*observation, memory))
        feed = dict(zip(INPUT_NAMES, tensors, strict=True))
        modulation, next_memory = self._session.run(OUTPUT_NAMES, feed)
        return modulation, next_memory

    def _try_decision(self) -> None:
        slots = np.ones((1, HORIZON_SLOTS))
        winter_day = Observation(
            indoor_c=np.array([20.0]),
            applied=np.zeros((1, self.actuators)),
            outdoor_c=2 * slots,
            solar_w_m2=0 * slots,
            price=0.3 * slots,
            lower_c=20 * slots,
            upper_c=23 * slots,
            known_slots=np.full((1, 3), float(HORIZON_SLOTS)),
            hour_of_week=np.array([7.0]),
        )
        modulation, memory = self.act(winter_day, self.empty_memory())
        if modulation.shape != (1, self.actuators) or memory.shape != (1, self.memory_size):
            raise ValueError("its outputs have the wrong shape")
        if not (np.isfinite(memory).all() and ((modulation >= 0) & (modulation <= 1)).all()):
            raise ValueError("its outputs are not finite, or not within 0..1")


def _read_info(metadata: dict[str, str], source: object) -> ActorInfo:
    try:
        given = json.loads(metadata[METADATA_KEY])
        version = given["format"]
    except (KeyError, TypeError, ValueError, RecursionError):
        raise UserError(f"{source}: not a heatpilot actor: its metadata names no format") from None
    if version != FORMAT:
        raise UserError(
            f"{source}: actor format {version!r}, but this release reads format {FORMAT}; "
            "upgrade heatpilot"
        )
    info = validate(ActorInfo, given, source)
    if info.step_s != STEP_S:
        raise UserError(f"{source}: made for steps of {info.step_s} s, not {STEP_S} s")
    return info
