"""An actor beside its baselines: the figures, the answer in words, and the report."""
