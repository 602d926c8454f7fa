"""Runs one controller in a closed loop, and scores it."""
