"""Fits a wet home to its log, from a prior. docs/learn.md explains the method."""
