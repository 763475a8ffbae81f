"""Confinement for whatever runs a project's code: no network, no credentials, and few places to write."""

import logging
import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from loopdev import posix
from loopdev.errors import BadInput
from loopdev.settings import Settings, user_file
from loopdev.workspace import conda, process, watchdog
from loopdev.workspace.sandbox import bubblewrap, git_view, landlock, seatbelt
from loopdev.workspace.sandbox.access import Access
from loopdev.workspace.sandbox.services import Services, supervised

log = logging.getLogger(__name__)

_PASSED_ON = ("PATH", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TERM", "USER", "LOGNAME", "SHELL", "LD_LIBRARY_PATH")


@dataclass(frozen=True)
class Sandbox:
    """`readable` is what programs need beyond the system's own folders. `kind` None confines nothing."""

    kind: str | None
    readable: tuple[Path, ...]
    hidden: tuple[Path, ...]
    memory_mb: int
    services: Services = field(default_factory=Services)
    stand_ins: tuple[tuple[Path, str], ...] = ()  # hidden folders, each with the part of `folder` to show there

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
        """Run in `folder`/`within`. Only `folder`, `scratch` and `shared` can be written; home and TMPDIR are new.

        Raises ServiceError if one of the `services` was not there for the command.
        """
        home, tmp = scratch / "home", scratch / "tmp"
        for own in (home, tmp):
            if own.is_symlink():  # left by an earlier command, and bubblewrap would mount what it points to
                own.unlink()
            own.mkdir(exist_ok=True)
        inherited = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
        clean = {**inherited, "HOME": str(home), "TMPDIR": str(tmp), "PYTHONDONTWRITEBYTECODE": "1", **env}
        links = tuple((place, folder / part) for place, part in self.stand_ins)
        access = Access(self.readable, self.hidden, (folder, scratch, *shared), links=links)
        limited = posix.limited(command, self.memory_mb)
        if not self.services:
            return self._confined(limited, access, folder, within, tmp, clean, timeout, stdin)
        with supervised(self.services, self.kind, folder, self.memory_mb) as servers:
            access = replace(
                access,
                readable=(*access.readable, *servers.readable),
                writable=(*access.writable, servers.folder),
                ports=self.services.ports,
                runs_servers=bool(self.services.commands),
                user=servers.user,
            )
            if access.runs_servers:  # an earlier server's socket or lock file must not be there
                (tmp := servers.folder / "tmp").mkdir()
            variables = {**clean, **servers.variables}
            done = self._confined([*servers.launcher, *limited], access, folder, within, tmp, variables, timeout, stdin)
            servers.check(done)
            return done

    def _confined(
        self,
        command: posix.Command,
        access: Access,
        folder: Path,
        within: str,
        tmp: Path,
        env: dict[str, str],
        timeout: float,
        stdin: bytes,
    ) -> process.Finished:
        wrapper: Sequence[str | Path] = ()
        with ExitStack() as stack:
            if self.kind == "bubblewrap":
                wrapper = bubblewrap.wrapper(access, folder, folder / within, tmp)
                env["TMPDIR"] = "/tmp"  # short, since a socket's path has a limit
            else:
                if self.kind:
                    view = stack.enter_context(git_view.redirected(folder))
                    access = replace(access, readable=(*access.readable, *view))
                    wrapper = landlock.wrapper(access) if self.kind == "landlock" else seatbelt.wrapper(access, folder)
                # Nothing can leave bubblewrap's namespace. Anywhere else, a test can start a daemon.
                env |= stack.enter_context(watchdog.family())
            return process.run([*wrapper, *command], folder / within, timeout=timeout, env=env, stdin=stdin)


def detect() -> tuple[str | None, str]:
    """The best kind of sandbox that works here, or None, and why there is none better."""
    return _detect(bubblewrap.program())


@cache
def _detect(_bubblewrap: str | None) -> tuple[str | None, str]:
    on_linux = {"bubblewrap": bubblewrap.problem, "landlock": landlock.problem}
    problems: list[str] = []
    for kind, problem_of in ({"seatbelt": seatbelt.problem} if sys.platform == "darwin" else on_linux).items():
        if not (problem := problem_of()):
            return kind, ", and ".join(problems)
        problems.append(problem)
    return None, ", and ".join(problems)


def required(settings: Settings) -> str | None:
    """The kind to use. It is None only where the user has switched the sandbox off: with none, this raises BadInput."""
    if not settings.sandbox:
        return None
    kind, why_not = detect()
    if kind is None:
        raise BadInput(
            f"there is no sandbox to run the project's code in: {why_not}. Nothing was run or spent.\n"
            f"To get one, type: {fix()}\n"
            f"On a machine that holds nothing to lose, you can instead put `sandbox = false` in {user_file()}."
        )
    return kind


def lacks_bubblewrap() -> bool:
    return sys.platform == "linux" and not bubblewrap.program()


def fix() -> str:
    """The command that gets bubblewrap to work."""
    if lacks_bubblewrap():
        return "loopdev setup --sandbox"
    return "sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0  # on Ubuntu; a container needs user namespaces"


def provide(settings: Settings) -> str | None:
    """`required`, after getting bubblewrap where it is missing. Landlock serves if that fails."""
    if settings.sandbox and lacks_bubblewrap():
        try:
            conda.install("bubblewrap")
        except BadInput as error:
            log.warning("%s Your system's own package of bubblewrap would do as well.", error)
    return required(settings)


def programs() -> list[Path]:
    """The folders on PATH, with the libraries beside them, as nvm and conda lay them out."""
    folders = [Path(entry) for entry in os.environ.get("PATH", "").split(os.pathsep) if entry.startswith("/")]
    beside = [folder.with_name(name) for folder in folders if folder.name == "bin" for name in ("lib", "libexec")]
    # A link inside another readable folder is shown as a link, so what it leads to must be there too.
    targets = {folder: Path(os.path.realpath(folder)) for folder in (*folders, *beside)}
    homes = Path.home(), Path.home().resolve()
    shown = (pair for pair in targets.items() if not any(home.is_relative_to(each) for home in homes for each in pair))
    return list(dict.fromkeys(each for pair in shown for each in pair))
