"""The networks that become actor files, and their export."""
