"""Weather, prices and homes: readers and generators."""
