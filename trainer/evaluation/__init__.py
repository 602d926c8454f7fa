"""Metrics, an actor beside its baselines, and the report."""
