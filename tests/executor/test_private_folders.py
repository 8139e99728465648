import subprocess
import sys

from portal.executor.private_folders import PrivateFolders
from tests.support.waiting import until

WORKER = """
import pathlib, sys
from portal.executor.private_folders import PrivateFolders
folders = PrivateFolders(lambda: pathlib.Path(sys.argv[1]))
(folders.get(False) / "outputs").write_text("password=hunter2")
print(flush=True)
sys.stdin.read()
"""


def test_a_workers_files_are_removed_once_it_is_killed_and_not_before(scripts_folder, request):
    command = [sys.executable, "-c", WORKER, scripts_folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as worker:
        worker.stdout.readline()
        PrivateFolders(lambda: scripts_folder).sweep()
        assert list(scripts_folder.rglob("outputs"))
        worker.kill()
    request.getfixturevalue("executor")
    until(lambda: not list(scripts_folder.iterdir()))


def test_a_worker_keeps_its_own_folder_until_it_stops(scripts_folder):
    folders = PrivateFolders(lambda: scripts_folder)
    own = folders.get(False)
    folders.sweep()
    assert own.exists()
    folders.close()
    assert not own.exists()


def test_the_sweep_follows_no_link(scripts_folder, tmp_path):
    (kept := tmp_path / "kept").write_text("")
    scripts_folder.mkdir()
    (scripts_folder / "rota-worker-link").symlink_to(tmp_path)
    PrivateFolders(lambda: scripts_folder).sweep()
    assert kept.exists()
