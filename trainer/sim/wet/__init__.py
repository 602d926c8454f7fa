"""Homes with a wet heating system: radiators or a floor, the pump's own curve, a tank and PV."""
