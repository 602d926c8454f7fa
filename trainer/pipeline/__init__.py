"""From a job to a run folder: train, export, evaluate and report."""
