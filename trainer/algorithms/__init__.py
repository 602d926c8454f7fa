"""SAC, its model-based form, and the training loop. They know no particular plant or network."""
