"""bubblewrap: the command gets its own files, network and processes. It needs user namespaces."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from loopdev.workspace import conda, process
from loopdev.workspace.sandbox.access import SYSTEM, Access

MAX_LINKS = 500  # bubblewrap takes a limited number of arguments

_UNSHARED = ("--unshare-all", "--die-with-parent", "--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev")


def program() -> str | None:
    return conda.find("bwrap", "bubblewrap")


def problem() -> str:
    """Why it cannot be used here, or nothing."""
    if not (bwrap := program()):
        return "bubblewrap is not installed"
    done = process.run([bwrap, "--ro-bind", "/", "/", *_UNSHARED, "true"], Path("/"), timeout=30)
    return "" if done.code == 0 else f"bubblewrap does not work here ({done.tail})"


def wrapper(access: Access, folder: Path, start: Path, tmp: Path) -> list[str | Path]:
    args: list[str | Path] = [program() or "bwrap", *_UNSHARED, "--bind", tmp, "/tmp"]
    if access.user is not None:
        args += ["--unshare-user", "--uid", str(access.user), "--gid", str(access.user)]
    if access.runs_servers:  # where distributions have PostgreSQL put its socket, and its clients look for it
        args += ["--tmpfs", "/run/postgresql", "--symlink", "/run/postgresql", "/var/run/postgresql"]
    readable = {*SYSTEM, *access.readable}
    for path in sorted(readable):
        if readable.isdisjoint(path.parents):  # or else the mount of an outer folder shows it
            args += ["--ro-bind-try", path, path]
    for path in access.secret:
        if os.path.exists(path):  # noqa: PTH110 - Path.exists raises in a folder that cannot be read
            args += ["--tmpfs", path] if path.is_dir() else ["--ro-bind", os.devnull, path]
    for path in access.readable:
        if any(map(path.is_relative_to, access.secret)):
            args += ["--ro-bind-try", path, path]
    for path in access.writable:
        args += ["--bind", path, path]
    for place, target in islice(_links(access), MAX_LINKS):
        args += ["--symlink", target, place]
    return [*args, "--ro-bind-try", folder / ".git", folder / ".git", "--remount-ro", "/", "--chdir", start]


def _links(access: Access) -> Iterator[tuple[Path, Path]]:
    """A folder with a mount in it, such as the project's environment, is linked entry by entry."""
    shown, pending = (*access.readable, *access.writable), sorted(access.links)
    linked: list[Path] = []
    for place, target in pending:
        if any(map(place.is_relative_to, (*shown, *linked))):
            continue
        if not any(each.is_relative_to(place) for each in (*shown, *access.secret)):
            linked.append(place)
            yield place, target
        elif target.is_dir() and not target.is_symlink():
            pending += ((place / each.name, each) for each in sorted(target.iterdir()) if each.name[0] != ".")
