"""What the algorithms train on: homes, scenarios and rewards, and how a learner starts."""
