"""What a user may state about how a file is written. Commands import it for their options."""

from typing import Literal

TemperatureUnit = Literal["c", "f", "k"]
DateOrder = Literal["dmy", "mdy", "ymd"]
