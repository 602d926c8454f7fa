import os

import pytest

from heatpilot.shared.files import write_atomically


def test_a_failed_write_keeps_the_old_content_and_a_later_one_replaces_it(tmp_path, monkeypatch):
    def fail(_):
        raise OSError("disk full")

    path = tmp_path / "state"
    path.write_bytes(b"old")
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fail)
        with pytest.raises(OSError, match="disk full"):
            write_atomically(path, b"lost")
    assert path.read_bytes() == b"old"

    write_atomically(path, b"new")
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == {"state": b"new"}
