"""What is controlled: houses, their heat pumps, and the simulation of both."""
