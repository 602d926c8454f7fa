"""The daemon that runs an actor on a home gateway."""
