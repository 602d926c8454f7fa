"""What the agent hears: sensors and forecasts, from MQTT or a download, checked and aged."""
