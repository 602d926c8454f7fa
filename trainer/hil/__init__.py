"""Hardware in the loop: a simulated house played over MQTT against the real agent."""
