"""Everything offline: simulation, learning, evaluation and the test harness."""
