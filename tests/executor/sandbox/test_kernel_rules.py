"""The ports and the system calls that are closed to a sandbox."""

import socket

import pytest

from portal.executor.host import Host
from portal.executor.sandbox import landlock

PYTHON = "/usr/bin/python3"


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server.getsockname()[1]


@pytest.fixture
def host(host, scripts_folder, port):
    return Host(scripts_folder.parent, closed_ports=[port])


def test_a_closed_port_is_closed_by_every_way_of_connecting(sandboxed, start, port):
    if not landlock.can_close([port]):
        pytest.skip("This kernel cannot close ports.")
    script = f"""
from socket import *
address = ("127.0.0.1", {port})
for way in (
    lambda: socket().connect(address),
    lambda: socket(AF_INET6).connect(("::ffff:127.0.0.1", {port})),
    lambda: socket(proto=262).connect(address),
    lambda: socket().sendto(b"x", MSG_FASTOPEN, address),
    lambda: socket().sendmsg([b"x"], [], MSG_FASTOPEN, address),
):
    try:
        way()
        print("open")
    except OSError:
        print("closed")
"""
    assert sandboxed(command=script, shell=PYTHON).ended().log == b"closed\n" * 5
    assert start(command=script, shell=PYTHON).ended().log.startswith(b"open\n")


@pytest.mark.parametrize(
    "command",
    [
        "unshare --user true",
        "touch file; chmod u+s file",
        f"{PYTHON} -c 'import os; os.open(\"made\", os.O_CREAT, 0o4755)'",
    ],
)
def test_it_can_make_no_namespace_and_no_set_user_id_file(sandboxed, start, tmp_path, command):
    assert start(command=command, cwd=str(tmp_path)).ended().state == "succeeded"
    assert b"Operation not permitted" in sandboxed(command=command).ended().log
