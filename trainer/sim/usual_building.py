"""A building's figures from its floor area and year, by rules of thumb."""

from bisect import bisect_right
from typing import Literal

from pydantic import Field

from heatpilot.shared.validation import Frozen

# The heat loss for each m2 of floor in W/K, before, between and from these years on.
_YEARS, _LOSS_PER_M2 = (1979, 1995, 2002, 2016), (2.4, 1.8, 1.4, 1.0, 0.7)
# The lightest and the heaviest of TABULA's classes for German houses.
_MASS_KWH_PER_K_M2 = {"masonry": 0.072, "timber": 0.03}
_APERTURE_PER_M2, _GAINS_W_PER_M2 = 0.03, 2.5


class UsualBuilding(Frozen):
    floor_area_m2: float = Field(ge=15, le=5000)
    year_built: int | None = Field(None, ge=1000, le=2100)  # or last insulated throughout
    construction: Literal["masonry", "timber"] = "masonry"

    def figures(self) -> dict[str, float]:
        """As [building] names them. Without the year, there is no heat loss."""
        area_m2 = self.floor_area_m2
        figures = {
            "thermal_mass_kwh_per_k": round(area_m2 * _MASS_KWH_PER_K_M2[self.construction], 1),
            "solar_aperture_m2": round(area_m2 * _APERTURE_PER_M2, 1),
            "internal_gains_w": round(area_m2 * _GAINS_W_PER_M2),
        }
        if self.year_built is None:
            return figures
        loss_per_m2 = _LOSS_PER_M2[bisect_right(_YEARS, self.year_built)]
        return {"heat_loss_w_per_k": round(area_m2 * loss_per_m2), **figures}
