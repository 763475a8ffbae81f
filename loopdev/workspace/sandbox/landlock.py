"""Landlock and seccomp, for a Linux that refuses user namespaces. They need no privilege and no other program."""

import json
import os
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from loopdev import posix
from loopdev.workspace import process
from loopdev.workspace.sandbox.access import SYSTEM, Access

_LAUNCHER = Path(__file__).with_name("landlock_exec.py")


def problem() -> str:
    """Why it cannot be used here, or nothing."""
    done = process.run([*wrapper(Access((), (), ())), *posix.shell(":")], Path("/"), timeout=30)
    return "" if done.code == 0 else f"Landlock does not work here ({done.tail.splitlines()[-1]})"


def wrapper(access: Access) -> list[str | Path]:
    hidden = {_real(path) for path in access.secret}
    readable = {each for path in (*SYSTEM, *access.readable) for each in _around(_real(path), hidden)}
    libraries = (find_spec(name) for name in ("landlockpy", "seccompy"))
    rules = {
        "libraries": [str(Path(spec.origin).parents[1]) for spec in libraries if spec and spec.origin],
        "readable": sorted(map(str, readable)),
        "writable": list(map(str, access.writable)),
    }
    # -I -S: the launcher starts unconfined in the project's folder, so it may import nothing from there.
    return [sys.executable, "-I", "-S", _LAUNCHER, json.dumps(rules)]


def _around(path: Path, hidden: Collection[Path]) -> Iterator[Path]:
    """All of `path` but what is hidden in it. Landlock can only allow, so a folder gives way to its other entries."""
    if not any(each.is_relative_to(path) for each in hidden):
        yield path
    elif path not in hidden:
        with suppress(OSError):
            for child in path.iterdir():
                if not child.is_symlink():  # what it points to is allowed or not in its own place
                    yield from _around(child, hidden)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
