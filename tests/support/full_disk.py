"""A disk on which writing fails, for real."""

import resource
from contextlib import contextmanager


@contextmanager
def room_for(size_bytes):
    """Within it, no file of this process can grow past the size."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size_bytes, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
