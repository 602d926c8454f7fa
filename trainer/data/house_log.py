"""A house's recorded history on the quarter-hour grid."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from heatpilot.shared.arrays import Floats


@dataclass(frozen=True)
class HouseLog:
    """Each series has one value a step, and NaN where the log has a gap.

    The room is read at the step's start. All else is the mean over the step.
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
