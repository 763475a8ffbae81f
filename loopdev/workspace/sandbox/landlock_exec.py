"""landlock_exec.py RULES COMMAND...: confine this process for good, and become the command.

Landlock keeps it from the user's files. seccomp keeps it from the network, and from what an older Landlock leaves open.
"""

import ctypes
import errno
import json
import os
import signal
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import NoReturn

# The first version of Landlock that controls each.
MOVES, TRUNCATION, SIGNALS, UNIX_SOCKETS = 2, 3, 6, 9

_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")
_OWN_STREAMS = ("/dev/stdin", "/dev/stdout", "/dev/stderr")
# io_uring opens sockets past the filter. The others reach the user's keys, and other programs' memory and queues.
_REFUSED = ("io_uring_setup", "keyctl", "add_key", "request_key", "bpf", "perf_event_open", "shmat", "shmctl", "msgget")
_AF_UNIX, _SOCK_STREAM, _SOCK_SEQPACKET, _SOCKET_TYPE = 1, 1, 5, 0xF
_X32, _INT = 0x40000000, 0xFFFFFFFF
_CAPABILITIES_V3 = 0x20080522


def restrict_files(readable: Iterable[str], writable: Iterable[str]) -> int:
    """Returns the version of Landlock that the kernel has."""
    from landlockpy import AccessFS, AccessNet, Ruleset, Scope, abi_version

    if (version := abi_version()) < MOVES:
        raise OSError("the kernel has no Landlock, or one from before Linux 5.19")
    reading = AccessFS.EXECUTE | AccessFS.READ_FILE | AccessFS.READ_DIR
    using = AccessFS.READ_FILE | AccessFS.WRITE_FILE | AccessFS.TRUNCATE
    grants = (
        ((*readable, "/proc"), reading),
        ((*_DEVICES, *_OWN_STREAMS), using),
        (["/dev/shm"], using | AccessFS.MAKE_REG | AccessFS.REMOVE_FILE),  # for semaphores. It cannot be listed
        (writable, ~(AccessFS.MAKE_CHAR | AccessFS.MAKE_BLOCK)),
    )
    with Ruleset(handled_net=AccessNet.NONE, scoped=Scope.SIGNAL | Scope.ABSTRACT_UNIX_SOCKET) as rules:
        for paths, rights in grants:
            for path in paths:
                with suppress(OSError):  # it is not there, and a missing rule only allows less
                    is_folder = stat.S_ISDIR(os.stat(path).st_mode)  # noqa: PTH116 - pathlib is slow to import
                    rules.allow_path(path, rights if is_folder else rights & (using | AccessFS.EXECUTE))
        rules.restrict()
    return version


def restrict_calls(version: int) -> None:
    from seccompy import Action, ArgCmp, CmpOp, Filter
    from seccompy.syscalls import syscall_nr

    calls = Filter(default=Action.ALLOW)

    def refuse(name: str, error: int = errno.EPERM, *conditions: ArgCmp) -> None:
        for number in (syscall_nr(name), syscall_nr(name) | _X32):
            calls.errno(number, error, args=conditions)

    def has(index: int, value: int, mask: int = _INT) -> ArgCmp:
        return ArgCmp(index, CmpOp.MASKED_EQ, value, mask)

    if version >= UNIX_SOCKETS:
        calls.allow("socket", args=[has(0, _AF_UNIX)])
    else:  # a named socket could be Docker's or ssh-agent's, and a pair for datagrams can send to any name
        for kind in (_SOCK_STREAM, _SOCK_SEQPACKET):
            calls.allow("socketpair", args=[has(1, kind, _SOCKET_TYPE)])
        refuse("socketpair", errno.ENETUNREACH)
    refuse("socket", errno.ENETUNREACH)
    if version < SIGNALS:
        refuse("kill", errno.EPERM, has(0, _INT))  # -1, which is every process of the user's
    if version < TRUNCATION:
        refuse("truncate")
        refuse("openat2", errno.ENOSYS)
        opening = {"openat": 2, **({"open": 1} if os.uname().machine == "x86_64" else {})}
        for name, flags in opening.items():
            for mode in {*range(os.O_ACCMODE + 1)} - {os.O_WRONLY, os.O_RDWR}:  # Landlock sees to those two
                refuse(name, errno.EACCES, has(flags, mode | os.O_TRUNC, os.O_ACCMODE | os.O_TRUNC))
    for name in _REFUSED:
        refuse(name)
    calls.load()


def drop_capabilities() -> None:
    """Root has them in a container. Landlock has set no_new_privs, so no program gets them back."""
    header, none = (ctypes.c_uint32 * 2)(_CAPABILITIES_V3, 0), (ctypes.c_uint32 * 6)()
    if ctypes.CDLL(None, use_errno=True).capset(header, none):
        raise OSError(ctypes.get_errno(), "cannot drop capabilities")


def main() -> NoReturn:
    rules, command = json.loads(sys.argv[1]), sys.argv[2:]
    sys.path += rules["libraries"]
    import seccompy  # noqa: F401 - while it can still be read

    restrict_calls(restrict_files(rules["readable"], rules["writable"]))
    drop_capabilities()
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(command[0], command)


if __name__ == "__main__":
    main()
