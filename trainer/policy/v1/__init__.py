"""Version 1 of the network, which exports the tensors of actor format 1.

Stored actors and checkpoints hold only its weights, so what this package computes must never
change. Another feature, scale or layer is a new version, listed in `policy/networks.py`.
"""
