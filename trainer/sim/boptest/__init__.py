"""BOPTEST's heat pump test case: a client for the real one, and a twin that needs no server."""
