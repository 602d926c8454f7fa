"""From a house's log, or from what its owner knows, to a house file."""
