"""The `heatpilot` command: one thin module for each subcommand."""
