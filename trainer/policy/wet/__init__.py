"""The network for wet homes. What changes a weight's meaning needs a new version."""
