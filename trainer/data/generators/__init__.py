"""Seeded weather, prices and comfort schedules."""
