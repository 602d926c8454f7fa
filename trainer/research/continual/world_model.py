"""A world model with the names of its tasks, as it is kept from one run to the next."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Self

import numpy as np

from heatpilot.shared.steps import STEPS_PER_DAY, STEPS_PER_HOUR
from heatpilot.shared.validation import UserError
from heatpilot.trainer.algorithms.devices import TorchScope
from heatpilot.trainer.pipeline.checkpoint import reading_tensors, tensor_file
from heatpilot.trainer.research.continual.dyna import learn_from_steps
from heatpilot.trainer.research.continual.history_model import HistoryModel
from heatpilot.trainer.research.continual.model_based import learn_in_model
from heatpilot.trainer.research.continual.real_steps import Snapshot
from heatpilot.trainer.research.continual.settings import BlackBoxSettings, Preset
from heatpilot.trainer.research.continual.step_model import StepModel
from heatpilot.trainer.research.continual.tasks import PlantTask
from heatpilot.trainer.tasks.transfer import Transfer

FORMAT = 1
WORLD_MODEL_NAME = "world_model.safetensors"
ERROR_HORIZON_H = 6


class WorldModel:
    def __init__(self, preset: Preset, paper_width: int) -> None:
        self.preset = preset
        self.networks = StepModel(paper_width) if preset == "paper" else HistoryModel()
        self.tasks: list[str] = []  # their keys; each one's place is its id

    @classmethod
    def load(cls, path: Path) -> Self:
        """From its file, or the folder that holds it."""
        path = path / WORLD_MODEL_NAME if path.is_dir() else path
        if not path.is_file():
            raise UserError(f"{path}: no such world model; `heatpilot continual` writes one")
        with reading_tensors(path, FORMAT, "world model") as (tensors, texts), TorchScope(0):
            is_paper = texts["preset"] == "paper"
            width = len(tensors["reward.hidden.bias"]) if is_paper else 0
            model = cls("paper" if is_paper else "default", width)
            for key in json.loads(texts["tasks"]):
                model._finish(model._number_of(str(key)))
            model.networks.load_state_dict(tensors)
        return model

    def content(self) -> bytes:
        weights, tasks = self.networks.state_dict(), json.dumps(self.tasks)
        return tensor_file(FORMAT, weights, preset=self.preset, tasks=tasks)

    def learn(
        self, task: PlantTask, settings: BlackBoxSettings, transfer: Transfer | None = None
    ) -> Iterator[Snapshot]:
        """A new SAC learns the task, while the model takes it on or is reminded of it."""
        if settings.preset != self.preset:
            raise UserError(
                f"the world model is of the {self.preset} preset, and cannot go on with the "
                f"{settings.preset} one"
            )
        number = self._number_of(task.key)
        if isinstance(self.networks, HistoryModel):
            yield from learn_in_model(self.networks, number, task, settings, transfer)
        else:
            yield from learn_from_steps(task, settings, transfer, self.networks, number)
        self._finish(number)

    def knows(self, task: PlantTask) -> bool:
        return task.key in self.tasks

    def error_k(self, task: PlantTask) -> float:
        """The root mean square miss of the room ERROR_HORIZON_H ahead, after a first day."""
        number, steps = self.tasks.index(task.key), ERROR_HORIZON_H * STEPS_PER_HOUR
        missed_k = self.networks.forecast_errors_k(number, task.probe(), steps)[STEPS_PER_DAY:]
        return float(np.sqrt(np.nanmean(missed_k**2)))

    def _number_of(self, key: str) -> int:
        if key not in self.tasks:
            self.tasks.append(key)
            for network in self.networks.hypernetworks:
                network.add_task()
        return self.tasks.index(key)

    def _finish(self, number: int) -> None:
        for network in self.networks.hypernetworks:
            network.anchor(number)
