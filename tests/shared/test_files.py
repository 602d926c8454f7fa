import pytest

from heatpilot.shared.files import write_atomically, write_together


def test_a_full_disk_keeps_every_old_file_and_a_later_write_replaces_them(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    write_atomically(first, b"old")
    (tmp_path / ".second.part").symlink_to("/dev/full")
    with pytest.raises(OSError, match=r"No space left.*/second"):
        write_together({first: b"lost", second: b"lost"})
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == {"first": b"old"}

    write_together({first: b"new", second: b"new"})
    assert first.read_bytes() == second.read_bytes() == b"new"
