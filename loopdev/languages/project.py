"""How a project's code is run: its interpreter, where its modules are found, and the sandbox around it."""

import hashlib
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import loopdev
from loopdev.languages.python.environment import discovery, layout, managers
from loopdev.languages.python.environment.discovery import Environment
from loopdev.posix import Command
from loopdev.settings import Settings
from loopdev.workspace import known_secrets, process, sandbox
from loopdev.workspace.git import Git
from loopdev.workspace.ignored_inputs import IgnoredInputs
from loopdev.workspace.sandbox import Sandbox, git_view


@dataclass(frozen=True)
class Project:
    """`python` and `packages` are the environment's, until a run adds packages in one of its own."""

    checkout: Path
    folder: str  # where in the repository the project is: empty, or ending in a slash
    environment: Environment
    python: str
    packages: Mapping[str, str]
    editable: tuple[str, ...]  # folders of the checkout that an editable install puts on the path
    extras: IgnoredInputs
    fingerprint: str
    sandbox: Sandbox
    notices: tuple[str, ...]  # what the user should hear before anything runs
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)  # of --env

    @classmethod
    def find(cls, repository: Git, settings: Settings, base: str = "HEAD", here: Path | None = None) -> "Project":
        """`here` is where the user stands, which chooses among several projects in one repository."""
        checkout, kind = repository.root, sandbox.required(settings)
        folder = layout.project_folder(checkout, repository.files(base), here or checkout, settings.project)
        found, notices = discovery.find(repository, checkout / folder, settings.python)
        editable = [
            p for p in found.path if p.is_relative_to(checkout) and not any(map(p.is_relative_to, found.prefixes))
        ]
        history = git_view.history(repository.folder)
        ours = (Path(sys.prefix), Path(sys.base_prefix), Path(loopdev.__file__).parent, *map(Path, found.lent.values()))
        readable = (*found.prefixes, *found.path, *ours, *sandbox.programs(), *history, checkout / "node_modules")
        if not kind:
            notices.append("There is NO SANDBOX, so the project's code runs with your rights: you switched it off.")
        if found.origin == discovery.OWN and not settings.test_command:
            notices.append("The project has no environment, so its tests run in loopdev's own.")
        variables, shown = (
            known_secrets.given(Path(settings.env_file), repository, base) if settings.env_file else ({}, [])
        )
        if shown:
            notices.append(f"--env: these values are too plain to hide, should a test print one: {', '.join(shown)}.")
        extras = IgnoredInputs.find(repository, base, settings.carry)
        return cls(
            checkout=checkout,
            folder=folder,
            environment=found,
            python=found.python,
            packages=found.packages,
            editable=tuple(str(each.relative_to(checkout)) for each in editable),
            extras=extras,
            fingerprint=hashlib.sha256(
                ascii((found, kind, folder, extras.fingerprint, *variables.items())).encode()
            ).hexdigest(),
            sandbox=Sandbox(
                kind,
                tuple(p for p in readable if p not in editable and not checkout.is_relative_to(p)),
                (checkout, repository.folder),
                settings.memory_mb,
            ),
            notices=(*notices, *extras.notices),
            variables=variables,
        )

    @property
    def description(self) -> str:
        found = self.environment
        place = Path(found.python).parent.parent
        shown = place.relative_to(self.checkout) if place.is_relative_to(self.checkout) else place
        more = f", from {self.folder}" * bool(self.folder) + ", with loopdev's pytest" * bool(found.lent)
        return f"Python {found.version} of {shown} ({found.origin}){more}"

    @property
    def install_command(self) -> str:
        """What the user would type, at the top of the repository, to install the project's dependencies."""
        theirs = None if self.environment.origin == discovery.OWN else self.environment.python
        command = managers.install_command(self.checkout / self.folder, theirs)
        return f"(cd '{self.folder}' && {command})" if self.folder else command

    @property
    def programs(self) -> Path:
        """Where the project's own versions of tools are."""
        return Path(self.environment.python).parent

    def homes(self, copy: Path) -> tuple[Path, ...]:
        """Where a copy of the repository may keep a tool's settings, nearest first."""
        return tuple(dict.fromkeys((copy / self.folder, copy)))

    def roots(self, copy: Path) -> list[Path]:
        """Where the modules of a copy of the repository are imported from, ahead of anything installed."""
        home = copy / self.folder
        return list(dict.fromkeys((*(copy / name for name in self.editable), *layout.source_folders(home), home)))

    def run(
        self,
        command: Command,
        folder: Path,
        scratch: Path,
        *,
        timeout: float,
        importable: bool = True,
        shared: Sequence[Path] = (),
        within: str = "",
    ) -> process.Finished:
        """Run in the sandbox. Without `importable`, nothing in `folder` can stand in for a tool's own modules."""
        modules = self.checkout / "node_modules"
        if modules.is_dir() and (folder / "package.json").exists() and not os.path.lexists(folder / modules.name):
            (folder / modules.name).symlink_to(modules)
        first = dict.fromkeys((str(Path(self.python).parent), str(self.programs)))
        env = {**self.variables, "PATH": os.pathsep.join((*first, os.environ.get("PATH", os.defpath)))}
        if importable:
            env["PYTHONPATH"] = os.pathsep.join(map(str, self.roots(folder)))
        return self.sandbox.run(command, folder, scratch, timeout=timeout, env=env, shared=shared, within=within)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="loopdev-", ignore_cleanup_errors=True) as folder:
        yield Path(folder).resolve()
