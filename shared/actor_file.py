"""The actor file: its metadata, and running it. docs/formats.md describes it."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ConfigDict, Field

from heatpilot.shared.arrays import Floats
from heatpilot.shared.guard import Limits
from heatpilot.shared.ids import short_id
from heatpilot.shared.schedule import DEFAULT_SCHEDULE, Schedule
from heatpilot.shared.spec import Signals, Spec, format_1_spec
from heatpilot.shared.steps import STEP_S, TimezoneName
from heatpilot.shared.thermostat import Thermostat
from heatpilot.shared.validation import Frozen, UserError, read_bytes, validate

FORMAT = 1
ACTOR_NAME = "actor.onnx"
METADATA_KEY = "heatpilot"
MAX_ACTOR_BYTES = 20_000_000
MEMORY, NEXT_MEMORY = "memory", "next_memory"

# Files from before the `Spec` name their plant only at the end of their origin.
_LEARNED_ON_BOPTEST = re.compile(
    r"preset, [\w-]+ mode, seed \d+, on [\d,]+ steps of (the twin|BOPTEST [\d.]+)$"
)


class ActorInfo(Frozen):
    """The file's metadata. Other tools may add keys of their own."""

    model_config = ConfigDict(extra="ignore")

    format: int = FORMAT
    step_s: int = STEP_S
    origin: str = ""
    spec: Spec | None = None  # files of releases up to 0.2.0 have none
    house: dict[str, Any] | None = None
    limits: Limits = Limits()
    schedule: Schedule = DEFAULT_SCHEDULE
    timezone: TimezoneName | None = None
    thermostat: Thermostat = Thermostat()
    # Modulation that holds the room one kelvin above outdoors: the slope of a weather curve.
    modulation_per_k: float | None = Field(None, gt=0)
    trained_on: dict[str, tuple[float, float]] = Field(default_factory=dict)
    scores: dict[str, float] = Field(default_factory=dict)

    def spec_for(self, actuators: int) -> Spec:
        """Its own, or format 1's where it was written without one."""
        if self.spec:
            return self.spec
        is_case = self.house is None and _LEARNED_ON_BOPTEST.search(self.origin)
        plant = "boptest" if is_case else "house"
        return format_1_spec(actuators).model_copy(update={"plant": plant})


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
        required = [signal.name for signal in self.info.spec_for(1).inputs] + [MEMORY]
        if set(shapes) != set(required):
            raise UserError(f"{source}: its inputs are not {', '.join(required)}")
        try:
            self.actuators = int(shapes["applied"][1]) if "applied" in shapes else 1
            self.memory_size = int(shapes[MEMORY][1])
            self.spec = self.info.spec_for(self.actuators)
            self._outputs = [signal.name for signal in self.spec.outputs]
            self._try_decision()
        except Exception as error:
            raise UserError(f"{source}: fails a trial decision ({error})") from None

    @classmethod
    def load(cls, path: Path | str) -> "ActorFile":
        return cls(read_bytes(Path(path), MAX_ACTOR_BYTES), path)

    def empty_memory(self, batch: int = 1) -> Floats:
        return np.zeros((batch, self.memory_size), dtype=np.float32)

    def act(self, obs: Mapping[str, Floats], memory: Floats) -> tuple[Signals[Floats], Floats]:
        """The spec's outputs, which are only proposals, and the next memory (B, M).

        `obs` has the spec's inputs, and may have more. An optional one that it lacks is NaN.
        """
        feed = {MEMORY: np.asarray(memory, np.float32)}
        for signal in self.spec.inputs:
            if signal.optional and signal.name not in obs:
                feed[signal.name] = np.full((len(memory), *signal.shape), np.nan, np.float32)
            else:
                feed[signal.name] = np.asarray(obs[signal.name], np.float32)
        *outputs, next_memory = self._session.run([*self._outputs, NEXT_MEMORY], feed)
        return Signals(zip(self._outputs, outputs, strict=True)), next_memory

    def _try_decision(self) -> None:
        outputs, memory = self.act(self.spec.typical_inputs(), self.empty_memory())
        shapes = [(1, *signal.shape) for signal in self.spec.outputs] + [(1, self.memory_size)]
        if [values.shape for values in (*outputs.values(), memory)] != shapes:
            raise ValueError("its outputs have the wrong shape")
        if not all(np.isfinite(values).all() for values in (*outputs.values(), memory)):
            raise ValueError("its outputs are not finite")
        for name, lever in self.spec.levers.items():
            if not ((outputs[name] >= lever.lowest) & (outputs[name] <= lever.highest)).all():
                raise ValueError(f"its {name} is not within {lever.lowest:g}..{lever.highest:g}")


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
