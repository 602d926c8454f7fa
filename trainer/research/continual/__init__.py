"""Learning a plant from its real steps, with a world model that lasts from task to task."""
