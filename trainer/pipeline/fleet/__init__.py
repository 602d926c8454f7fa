"""Many homes, trained in batches and released one by one. docs/fleet.md describes it."""
