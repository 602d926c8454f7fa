"""The papers' regimes, baselines and world models. The rest of the trainer imports none of it."""
