"""The controllers that every score stands beside."""
