"""The system calls that a sandbox may not make, as a BPF program for bubblewrap's --seccomp."""

import errno
import os
import stat
import struct
from functools import cache
from typing import NamedTuple

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_ALLOW, _FAIL = 0x7FFF0000, 0x00050000
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16  # offsets in the kernel's seccomp_data
_X32 = 0x40000000  # added to a call's number for the x32 ABI
_CLONE_NEWUSER, _MSG_FASTOPEN = 0x10000000, 0x20000000
_AF_SMC, _IPPROTO_SMC, _IPPROTO_MPTCP = 43, 256, 262
_CREATES = 0o100 | 0o20000000  # O_CREAT, and O_TMPFILE's own bit

# The kernel's code for each machine, and which of a rule's numbers are its own.
MACHINES = {"x86_64": (0xC000003E, 0), "aarch64": (0xC00000B7, 1)}


class _Test(NamedTuple):
    argument: int
    jump: int
    value: int


class _Rule(NamedTuple):
    """The call fails with `error` if all of the tests hold."""

    name: str
    numbers: tuple[int, int | None]
    error: int
    tests: tuple[_Test, ...] = ()


def _has(argument: int, bits: int) -> _Test:
    return _Test(argument, _IF_ANY_BIT, bits)


def _is(argument: int, value: int) -> _Test:
    return _Test(argument, _IF_EQUAL, value)


_RULES = (
    # The worker's keyring may hold its Kerberos tickets.
    _Rule("add_key", (248, 217), errno.ENOSYS),
    _Rule("request_key", (249, 218), errno.ENOSYS),
    _Rule("keyctl", (250, 219), errno.ENOSYS),
    # In a user namespace of its own, a command could get out from under the sandbox's mounts.
    _Rule("clone", (56, 220), errno.EPERM, (_has(0, _CLONE_NEWUSER),)),
    _Rule("unshare", (272, 97), errno.EPERM, (_has(0, _CLONE_NEWUSER),)),
    # These make TCP connections that Landlock does not check in every kernel.
    _Rule("socket", (41, 198), errno.EAFNOSUPPORT, (_is(0, _AF_SMC),)),
    _Rule("socket", (41, 198), errno.EPROTONOSUPPORT, (_is(2, _IPPROTO_SMC),)),
    _Rule("socket", (41, 198), errno.EPROTONOSUPPORT, (_is(2, _IPPROTO_MPTCP),)),
    _Rule("sendto", (44, 206), errno.EOPNOTSUPP, (_has(3, _MSG_FASTOPEN),)),
    _Rule("sendmsg", (46, 211), errno.EOPNOTSUPP, (_has(2, _MSG_FASTOPEN),)),
    _Rule("sendmmsg", (307, 269), errno.EOPNOTSUPP, (_has(3, _MSG_FASTOPEN),)),
    # A set-user-ID file in a granted folder would give the worker's account to whoever ran it.
    _Rule("chmod", (90, None), errno.EPERM, (_has(1, stat.S_ISUID),)),
    _Rule("fchmod", (91, 52), errno.EPERM, (_has(1, stat.S_ISUID),)),
    _Rule("fchmodat", (268, 53), errno.EPERM, (_has(2, stat.S_ISUID),)),
    _Rule("fchmodat2", (452, 452), errno.EPERM, (_has(2, stat.S_ISUID),)),
    _Rule("creat", (85, None), errno.EPERM, (_has(1, stat.S_ISUID),)),
    _Rule("mknod", (133, None), errno.EPERM, (_has(1, stat.S_ISUID),)),
    _Rule("mknodat", (259, 33), errno.EPERM, (_has(2, stat.S_ISUID),)),
    _Rule("open", (2, None), errno.EPERM, (_has(1, _CREATES), _has(2, stat.S_ISUID))),
    _Rule("openat", (257, 56), errno.EPERM, (_has(2, _CREATES), _has(3, stat.S_ISUID))),
    # A filter cannot read the arguments of these. Programs fall back to the calls above.
    _Rule("clone3", (435, 435), errno.ENOSYS),
    _Rule("openat2", (437, 437), errno.ENOSYS),
    _Rule("io_uring_setup", (425, 425), errno.ENOSYS),
)


def _instruction(code: int, value: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, skip_if_true, skip_if_false, value)


def _compiled(rule: _Rule, number: int) -> list[bytes]:
    checks = [(_NUMBER, _IF_EQUAL, number)]
    checks += [(_ARGUMENTS + 8 * test.argument, test.jump, test.value) for test in rule.tests]
    code = [_instruction(_RETURN, _FAIL | rule.error)]
    for offset, jump, value in reversed(checks):
        code[:0] = [_instruction(_LOAD, offset), _instruction(jump, value, 0, len(code))]
    return code


@cache
def program() -> bytes:
    architecture, column = MACHINES[os.uname().machine]
    # A 32-bit program has other numbers for its calls, so it may make none.
    refuse = _instruction(_RETURN, _FAIL | errno.ENOSYS)
    code = [
        *(_instruction(_LOAD, _ARCHITECTURE), _instruction(_IF_EQUAL, architecture, 1, 0), refuse),
        *(_instruction(_LOAD, _NUMBER), _instruction(_IF_AT_LEAST, _X32, 0, 1), refuse),
    ]
    for rule in _RULES:
        if (number := rule.numbers[column]) is not None:
            code += _compiled(rule, number)
    return b"".join([*code, _instruction(_RETURN, _ALLOW)])
