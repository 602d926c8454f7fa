"""A house's recorded history, from Home Assistant, a thermostat, a logger or the agent."""
