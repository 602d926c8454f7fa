"""One round of `heatpilot learn`: fit, train and gate."""
