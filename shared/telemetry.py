"""One row of the agent's log, as the agent writes it and the trainer reads it."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

LOG_FORMAT = 1


class LogRow(BaseModel):
    """One step. None is unknown, and a key that an older release did not write takes its default.

    docs/mqtt.md explains each field, as the status has them too.
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    format: Literal[1] = 1
    time: str
    mode: str = ""
    modulation: float | None = None  # commanded for the step that begins
    cause: str = ""
    owner_mode: str = ""
    target_c: float | None = None
    indoor_c: float | None = None  # as read
    believed_c: float | None = None  # as acted on, and so no measurement
    outdoor_c: float | None = None
    solar_w_m2: float | None = None
    price: float | None = None
    price_hours: float = 0.0
    lower_c: float | None = None
    upper_c: float | None = None
    under_band_k: float = 0.0
    applied: float | None = None  # over the step that ended
    applied_is_measured: bool = False
    busy_with: str | None = None
    flow_c: float | None = None
    tank_c: float | None = None
    # These are means over the step that ended.
    power_w: float | None = None
    heat_w: float | None = None
    pv_w: float | None = None
    grid_w: float | None = None
    hot_water: float | None = None
    export_price: float | None = None
    cap: float = 1.0
    output: float | None = None
    output_kind: str | None = None  # not written before 0.3.0
    handed_back: str | None = None
    tank_output: float | None = None
    tank_handed_back: str | None = None
    indoor_is_doubted: bool = False  # `indoor_c` failed the checks against the heat given
    clock_trusted: bool = True
    actor: str | None = None
