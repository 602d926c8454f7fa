"""Closed-loop runs, their scores and reports."""
