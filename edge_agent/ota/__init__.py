"""Signed updates of the actor: verifying them, keeping them, and withdrawing those that fail."""
