import os

import pytest

from baobian.utils.files import open_atomic_writer


def test_atomic_writer_leaves_only_original_file_when_interrupted(tmp_path):
    path = tmp_path / "结果 1.csv"
    path.write_text("original")
    with pytest.raises(KeyboardInterrupt), open_atomic_writer(path) as stream:
        stream.write(b"partial")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "original"


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX permissions")
def test_atomic_writer_preserves_permissions_of_replaced_file(tmp_path):
    path = tmp_path / "private"
    path.touch(0o600)
    with open_atomic_writer(path) as stream:
        stream.write(b"new")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o600)
