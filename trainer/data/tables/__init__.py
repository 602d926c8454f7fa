"""CSV as people save it: its header, numbers, units and times."""
