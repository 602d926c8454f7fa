"""What drives a plant: the guarded actor file, and the baselines that it is scored beside."""
