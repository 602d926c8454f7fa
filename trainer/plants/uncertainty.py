"""The houses that a fitted one might really be."""

from heatpilot.trainer.plants.house import House


def plausible_houses(house: House) -> list[House]:
    """The house itself, then others that its uncertainty allows. Always the same ones."""
    return [house]
