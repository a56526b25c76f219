import os
from pathlib import Path

import pytest

from stattree.errors import StattreeError
from stattree.files import write_whole


@pytest.mark.parametrize(
    ("failure", "raised"),
    [(OSError(28, "No space left"), StattreeError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failure_leaves_the_old_file_and_no_draft(tmp_path, monkeypatch, failure, raised):
    def fail(*_):
        raise failure

    target = write_whole(tmp_path / "a.csv", b"old")
    monkeypatch.setattr(Path, "replace", fail)
    with pytest.raises(raised):
        write_whole(target, b"new")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == {target: b"old"}


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and links")
def test_a_private_file_stays_private_and_a_link_stays_a_link(tmp_path):
    target, link = write_whole(tmp_path / ("a" * 250), b"old"), tmp_path / "link"
    target.chmod(0o600)
    link.symlink_to(target)
    write_whole(link, b"new")
    assert link.is_symlink()
    assert (target.read_bytes(), target.stat().st_mode & 0o777) == (b"new", 0o600)
