"""The actor, its critics, SAC, transfer and export."""
