"""What a household pays for a kilowatt-hour."""

from pydantic import Field

from heatpilot.shared.arrays import Floats
from heatpilot.shared.validation import Frozen


class Tariff(Frozen):
    """(spot x factor + fee) x VAT. The defaults leave a price as it is."""

    spot_factor: float = Field(1.0, ge=0)
    fee_per_kwh: float = 0.0
    vat_percent: float = Field(0.0, ge=0, le=100)

    def all_in(self, spot_per_kwh: Floats) -> Floats:
        return (spot_per_kwh * self.spot_factor + self.fee_per_kwh) * (1 + self.vat_percent / 100)
