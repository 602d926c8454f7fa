"""A house's recorded history on the quarter-hour grid."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from heatpilot.shared.arrays import Floats
from heatpilot.shared.steps import STEP_S, STEPS_PER_DAY
from heatpilot.shared.validation import UserError

MAX_LOG_YEARS = 10


@dataclass(frozen=True)
class HouseLog:
    """A house's history. Each series has one value a step, and NaN where the log has a gap.

    Room and tank are read at the step's start. All else is the mean over the step.
    """

    name: str
    start: datetime  # in UTC
    indoor_c: Floats
    outdoor_c: Floats
    heat: Floats
    # Heat delivered in kW, electric power in kW, or 0..1 of a pump whose size is not logged.
    heat_unit: Literal["kw", "electric_kw", "modulation"]
    solar_w_m2: Floats | None
    electric_kw: Floats | None
    is_diverted: NDArray[np.bool_]  # defrosting or making hot water, so the heat is not the room's
    understood: tuple[str, ...] = ()  # how the file was read, in sentences for the user
    # Those of applied, flow_c, tank_c, power_w, heat_w, pv_w, grid_w and hot_water that were
    # measured, in the units of the agent's sensor topics. The agent's log adds the all-in price,
    # tank_lever, is_left_alone, and under its kind's name the value that the heating's lever had.
    signals: Mapping[str, Floats] = field(default_factory=dict)


def log_steps(path: Path, first_s: float, last_s: float) -> tuple[datetime, Floats]:
    """The start and the edges of the steps that cover a log."""
    first, last = int(first_s // STEP_S), int(np.ceil(last_s / STEP_S))
    if last - first > MAX_LOG_YEARS * 366 * STEPS_PER_DAY:
        since, until = (
            np.datetime64(int(s), "s").astype("datetime64[D]") for s in (first_s, last_s)
        )
        raise UserError(
            f"{path}: runs from {since} to {until}, more than {MAX_LOG_YEARS} years; "
            "remove the rows whose dates are wrong"
        )
    edges_s = np.arange(first, max(last, first + 1) + 1) * float(STEP_S)
    return datetime.fromtimestamp(edges_s[0], UTC), edges_s
