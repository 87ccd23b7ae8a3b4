import pytest

from core.errors import MeterwatchError
from core.io.files import write_files_atomically
from tests.support.database import requires_fork, start_process, wait_for_exit_code


@requires_fork
def test_failed_write_of_one_file_leaves_all_unchanged(tmp_path):
    def write_with_file_size_limit():
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
        with pytest.raises(MeterwatchError, match=r"large\.csv could not be written"):
            write_files_atomically({tmp_path / "small.csv": b"new", tmp_path / "large.csv": b"x" * 200_000})

    write_files_atomically({tmp_path / "small.csv": b"old", tmp_path / "large.csv": b"old"})
    assert wait_for_exit_code(start_process(write_with_file_size_limit)) == 0
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old", b"old"]


def test_symbolic_link_and_mode_are_kept(tmp_path):
    (target := tmp_path / "target").touch(0o640)
    (link := tmp_path / "link").symlink_to(target)
    write_files_atomically({link: b"new"})
    assert (link.is_symlink(), target.read_bytes(), target.stat().st_mode & 0o777) == (True, b"new", 0o640)
