"""Scores of wet homes, on the plant that steps by the minute, against the pump left alone."""
