"""Plants, and the loop that runs a controller against one."""
