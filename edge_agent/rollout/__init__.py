"""Actors that an operator sends: vetting them, keeping them, and withdrawing those that fail."""
