"""Confinement for whatever runs a project's code: no network, no credentials, and few places to write."""

import json
import os
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from loopdev import posix
from loopdev.workspace import lifeline, process

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix", "/sys")
_SYSTEM_SECRETS = ("/etc/shadow", "/etc/gshadow", "/etc/ssh", "/etc/ssl/private", "/etc/pip.conf", "/etc/environment")
_PASSED_ON = ("PATH", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TERM", "USER", "LOGNAME", "SHELL", "LD_LIBRARY_PATH")
_UNSHARED = ("--unshare-all", "--die-with-parent", "--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev")


@dataclass(frozen=True)
class Sandbox:
    """`readable` is what programs need beyond the system's own folders. `kind` None confines nothing."""

    kind: str | None
    readable: tuple[Path, ...]
    hidden: tuple[Path, ...]
    memory_mb: int

    def run(
        self,
        command: posix.Command,
        folder: Path,
        scratch: Path,
        *,
        timeout: float,
        env: Mapping[str, str] = {},
        stdin: bytes = b"",
        shared: Sequence[Path] = (),
        within: str = "",
    ) -> process.Finished:
        """Run in `folder`/`within`. Only `folder`, `scratch` and `shared` can be written; home and /tmp are new."""
        home, tmp = scratch / "home", scratch / "tmp"
        home.mkdir(exist_ok=True)
        tmp.mkdir(exist_ok=True)
        inherited = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
        clean = {**inherited, "HOME": str(home), "TMPDIR": str(tmp), "PYTHONDONTWRITEBYTECODE": "1", **env}
        writable = (folder, scratch, *shared)
        limited = posix.limited(command, self.memory_mb)
        wrapper: Sequence[str | Path] = ()
        if self.kind == "bubblewrap":
            wrapper = [*self._bubblewrap(folder, writable, tmp), "--chdir", folder / within]
            clean["TMPDIR"] = "/tmp"  # short, since a socket's path has a limit
        elif self.kind == "seatbelt":
            wrapper = ("sandbox-exec", "-p", self.seatbelt_profile(folder, writable))
        # Nothing can leave bubblewrap's namespace. Anywhere else, a test can start a daemon.
        with ExitStack() as stack:
            mark = {} if self.kind == "bubblewrap" else stack.enter_context(lifeline.family())
            return process.run(
                [*wrapper, *limited], folder / within, timeout=timeout, env={**clean, **mark}, stdin=stdin
            )

    def _bubblewrap(self, folder: Path, writable: Sequence[Path], tmp: Path) -> list[str | Path]:
        args: list[str | Path] = ["bwrap", *_UNSHARED, "--bind", tmp, "/tmp"]
        (empty := tmp.with_name("empty")).unlink(missing_ok=True)  # an earlier command may have put a link there
        empty.touch()  # unlike a device it can be opened, and git gives up on settings that cannot
        for path in _outermost((*map(Path, _SYSTEM), *self.readable)):
            args += ["--ro-bind-try", path, path]
        for path in (*map(Path, _SYSTEM_SECRETS), *self.hidden):
            if os.path.exists(path):  # noqa: PTH110 - Path.exists raises in a folder that cannot be read
                args += ["--tmpfs", path] if path.is_dir() else ["--ro-bind", os.devnull, path]
        for path in self.readable:
            if any(path.is_relative_to(hidden) for hidden in self.hidden):
                args += ["--ro-bind-try", path, path]
        for path in self.hidden:
            args += ["--ro-bind", empty, path] if path.is_file() else []
        for path in writable:
            args += ["--bind", path, path]
        # Rewriting .git would aim our own git, which runs unconfined, at a configuration of the test's choosing.
        return [*args, "--ro-bind-try", folder / ".git", folder / ".git", "--remount-ro", "/"]

    def seatbelt_profile(self, folder: Path, writable: Sequence[Path]) -> str:
        """For macOS's sandbox-exec, where a later rule wins."""

        def under(paths: Iterable[Path]) -> str:
            return " ".join(f"(subpath {json.dumps(str(path.resolve()), ensure_ascii=False)})" for path in paths)

        files = [path for path in self.hidden if path.is_file()]
        rules = (
            "(version 1) (allow default) (deny network*)",
            '(deny mach-lookup (global-name "com.apple.SecurityServer") (global-name "com.apple.securityd.xpc"))',
            f"(deny file-read-data {under((Path.home(), *self.hidden))})",
            f"(allow file-read-data {under((*self.readable, *writable))})",
            *([f"(deny file-read-data {under(files)})"] if files else []),
            f"(deny file-write*) (allow file-write* {under((Path('/dev'), *writable))})",
            f"(deny file-write* {under([folder / '.git'])})",
        )
        return "\n".join(rules)


@cache
def detect() -> tuple[str | None, str]:
    """The kind of sandbox that works here, or None and the reason."""
    if sys.platform == "darwin":
        kind, trial = "seatbelt", ["sandbox-exec", "-p", "(version 1) (allow default)", "true"]
    elif shutil.which("bwrap"):
        kind, trial = "bubblewrap", ["bwrap", "--ro-bind", "/", "/", *_UNSHARED, "true"]
    else:
        return None, "bubblewrap is not installed (apt install bubblewrap)"
    done = process.run(trial, Path("/"), timeout=30)
    return (kind, "") if done.code == 0 else (None, f"{kind} does not work here ({done.tail})")


def programs() -> list[Path]:
    """The folders on PATH, with the libraries beside them, as nvm and conda lay them out."""
    folders = [Path(entry) for entry in os.environ.get("PATH", "").split(os.pathsep) if entry.startswith("/")]
    beside = [folder.with_name(name) for folder in folders if folder.name == "bin" for name in ("lib", "libexec")]
    return [folder for folder in (*folders, *beside) if not Path.home().is_relative_to(folder)]


def _outermost(paths: Iterable[Path]) -> list[Path]:
    kept: list[Path] = []
    for path in sorted(set(paths)):
        if not any(path.is_relative_to(outer) for outer in kept):
            kept.append(path)
    return kept
