"""How a project's code is run: its interpreter, where its modules are found, and the sandbox around it."""

import hashlib
import json
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

import loopdev
from loopdev.errors import BadInput
from loopdev.settings import Settings
from loopdev.workspace import process, sandbox
from loopdev.workspace.git import Git
from loopdev.workspace.sandbox import Sandbox

_DESCRIBE = Path(__file__).with_name("describe.py")


@dataclass(frozen=True)
class Project:
    """`notices` are what the user should hear before anything runs."""

    checkout: Path
    python: str
    packages: Mapping[str, str]
    editable: tuple[str, ...]  # folders of the checkout that an editable install puts on the path
    fingerprint: str
    sandbox: Sandbox
    notices: tuple[str, ...]

    @classmethod
    def find(cls, repository: Git, settings: Settings, *, own_python: bool = False) -> "Project":
        """With the first environment that has pytest: the active one, one in the checkout, or loopdev's own."""
        checkout = repository.root
        active = [Path(os.environ[name]) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if os.environ.get(name)]
        folders = [] if own_python else [checkout / ".venv", checkout / "venv", *active]
        theirs = [str(folder / "bin" / "python") for folder in folders if (folder / "bin" / "python").exists()]
        for python in (*theirs, sys.executable):
            done = process.run([python, "-I", _DESCRIBE], Path("/"), timeout=60)
            found = json.loads(done.stdout.splitlines()[-1]) if done.code == 0 else {}
            if "pytest" in found.get("packages", ()):
                break
        else:
            raise BadInput(f"no Python with pytest was found. Type: {sys.executable} -m pip install pytest")
        prefixes, path = ([Path(entry) for entry in found[key]] for key in ("prefixes", "path"))
        editable = [p for p in path if p.is_relative_to(checkout) and not any(map(p.is_relative_to, prefixes))]
        git_folder = Path(repository.text("rev-parse", "--path-format=absolute", "--git-common-dir"))
        ours = (Path(sys.prefix), Path(sys.base_prefix), Path(loopdev.__file__).parent)
        readable = (*prefixes, *path, *ours, *sandbox.programs(), git_folder, checkout / "node_modules")
        kind, why_not = sandbox.detect() if settings.sandbox else (None, "your settings switch it off")
        notices = [] if kind else [f"There is NO SANDBOX, so the project's code runs with your rights: {why_not}."]
        if python == sys.executable and not own_python and not settings.test_command and python not in theirs:
            notices.append("The project has no environment with pytest, so its tests run in loopdev's own.")
        return cls(
            checkout=checkout,
            python=python,
            packages={canonicalize_name(name): version for name, version in found["packages"].items()},
            editable=tuple(str(folder.relative_to(checkout)) for folder in editable),
            fingerprint=hashlib.sha256(json.dumps([python, kind, found], sort_keys=True).encode()).hexdigest(),
            sandbox=Sandbox(
                kind,
                tuple(p for p in readable if p not in editable and not checkout.is_relative_to(p)),
                (checkout, git_folder / "config"),
                settings.memory_mb,
            ),
            notices=tuple(notices),
        )

    def roots(self, folder: Path) -> list[Path]:
        """Where the modules of the copy in `folder` are imported from, ahead of anything installed."""
        layouts = [
            name for name in ("src",) if (folder / name).is_dir() and not (folder / name / "__init__.py").exists()
        ]
        return list(dict.fromkeys(folder / name for name in (*self.editable, *layouts, ".")))

    def run(
        self,
        command: process.Command,
        folder: Path,
        scratch: Path,
        *,
        timeout: float,
        importable: bool = True,
        shared: Sequence[Path] = (),
    ) -> process.Finished:
        """Run in the sandbox. Without `importable`, nothing in `folder` can stand in for a tool's own modules."""
        modules = self.checkout / "node_modules"
        if modules.is_dir() and (folder / "package.json").exists() and not os.path.lexists(folder / modules.name):
            (folder / modules.name).symlink_to(modules)
        env = {"PATH": os.pathsep.join((str(Path(self.python).parent), os.environ.get("PATH", os.defpath)))}
        if importable:
            env["PYTHONPATH"] = os.pathsep.join(map(str, self.roots(folder)))
        return self.sandbox.run(command, folder, scratch, timeout=timeout, env=env, shared=shared)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="loopdev-", ignore_cleanup_errors=True) as folder:
        yield Path(folder).resolve()
