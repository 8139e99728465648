"""Closes TCP ports and abstract Unix sockets, which a sandbox shares with the machine.

Landlock restricts the thread that asks for it, and every process that the thread then starts.
"""

import os
import struct
from collections.abc import Callable, Collection
from functools import cache

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446  # the same on every architecture
_ASK_VERSION, _PORT_RULE, _CONNECT_TCP, _ABSTRACT_SOCKETS = 1, 2, 2, 1
_WITH_PORTS, _WITH_SCOPES = 4, 6  # the versions of Landlock in Linux 6.7 and 6.12
_NO_NEW_PRIVILEGES = 38


@cache
def _function(name: str) -> Callable[..., int]:
    """ctypes is loaded only now, as an agent that runs no sandbox has no memory to spare for it."""
    import ctypes

    # PyDLL keeps the GIL. Otherwise each of 65,000 calls would wait to get it back.
    function = ctypes.PyDLL(None, use_errno=True)[name]

    def call(*arguments: int | bytes | None) -> int:
        words = (ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)
        if (result := int(function(*words))) < 0:
            raise OSError(f"Landlock failed: {os.strerror(ctypes.get_errno())}.")
        return result

    return call


@cache
def version() -> int:
    """Returns 0 if the kernel has no Landlock."""
    try:
        return _function("syscall")(_CREATE_RULESET, None, 0, _ASK_VERSION)
    except OSError:
        return 0


def can_close(ports: Collection[int]) -> bool:
    return not ports or version() >= _WITH_PORTS


def restrict_this_thread(closed_ports: Collection[int]) -> None:
    """Does as much as the kernel can. It cannot be undone."""
    network = _CONNECT_TCP if closed_ports and version() >= _WITH_PORTS else 0
    scopes = _ABSTRACT_SOCKETS if version() >= _WITH_SCOPES else 0
    if not (network or scopes):
        return
    syscall, handled = _function("syscall"), struct.pack("QQQ", 0, network, scopes)
    ruleset = syscall(_CREATE_RULESET, handled, len(handled), 0)
    try:
        for port in range(65536 if network else 0):  # a rule can only allow, and only one port
            if port not in closed_ports:
                syscall(_ADD_RULE, ruleset, _PORT_RULE, struct.pack("QQ", network, port), 0)
        _function("prctl")(_NO_NEW_PRIVILEGES, 1, 0, 0, 0)
        syscall(_RESTRICT_SELF, ruleset, 0)
    finally:
        os.close(ruleset)
