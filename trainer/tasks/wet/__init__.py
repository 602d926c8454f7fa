"""Training on wet homes: the episodes, the reward, and the task that joins them."""
