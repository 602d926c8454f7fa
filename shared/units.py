"""Temperatures as sensors and files state them."""

from typing import TypeVar

from heatpilot.shared.arrays import Floats

ValuesT = TypeVar("ValuesT", float, Floats)

ZERO_C_K = 273.15


def celsius(values: ValuesT, unit: str) -> ValuesT:
    """`unit` is C, F or K, in either case."""
    if unit.upper() == "F":
        return (values - 32) / 1.8
    return values - ZERO_C_K if unit.upper() == "K" else values
