import errno

import pytest

from msemb.errors import MsembError
from msemb.files import write_atomically


def test_write_atomically_existing_file_requires_overwrite(tmp_path):
    (path := tmp_path / "a.txt").touch()
    with pytest.raises(MsembError, match="already exists"), write_atomically(path) as file:
        file.write("rejected")
    with write_atomically(path, overwrite=True) as file:
        file.write("accepted")
    assert path.read_text() == "accepted"


def test_write_atomically_failure_keeps_original_file(tmp_path):
    (path := tmp_path / "a.txt").write_text("old")
    with pytest.raises(MsembError, match=r"a\.txt.*No space"), write_atomically(path, overwrite=True) as file:
        file.write("partial")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


@pytest.mark.parametrize("mode", [0o600, 0o444, 0o664])
def test_write_atomically_overwrite_keeps_mode(tmp_path, mode):
    (path := tmp_path / "a.txt").touch()
    path.chmod(mode)
    with write_atomically(path, overwrite=True) as file:
        file.write("new")
        assert all(other.stat().st_mode & 0o077 == 0 for other in tmp_path.iterdir() if other != path)
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", mode)
