"""What the trainer and the edge agent must agree on."""
