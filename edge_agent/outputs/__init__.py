"""What the agent writes to a device: the value of its lever, and the hand-back."""
