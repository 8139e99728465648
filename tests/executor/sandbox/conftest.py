import sys

import pytest

from portal.executor.grants import SANDBOX, Folder, Grant


@pytest.fixture(autouse=True)
def _only_on_linux():
    if sys.platform != "linux":
        pytest.skip("A sandbox needs Linux.")


@pytest.fixture
def sandboxed(start):
    def sandboxed(reads=(), writes=(), **fields):
        folders = [Folder(str(path), path in writes) for path in (*reads, *writes)]
        return start(grant=Grant(SANDBOX, tuple(folders)), **fields)

    return sandboxed


@pytest.fixture
def shared(tmp_path):
    """A folder to grant. Under a worker that is root, commands run as another user."""
    (folder := tmp_path / "shared").mkdir()
    folder.chmod(0o777)
    return folder
