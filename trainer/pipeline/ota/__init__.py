"""What an operator does over MQTT: rolling actors out, and watching the fleet."""
