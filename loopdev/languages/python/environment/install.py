"""Packages that a run adds. Only wheels are taken, so no package's code runs outside the sandbox."""

import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

import platformdirs
from packaging.utils import canonicalize_name

from loopdev import posix
from loopdev.errors import NotVerified, Rejected
from loopdev.languages.interface import Toolchain
from loopdev.languages.project import Project
from loopdev.languages.python.environment.interpreter import interpreter_of
from loopdev.workspace import process
from loopdev.workspace.scratch import scratch_folder

TIMEOUT = 900


def resolve(project: Project, requirements: Sequence[str], locked: Mapping[str, str]) -> dict[str, str]:
    """The version of each package that the project's environment lacks for `requirements`, by the user's index."""
    interpreter = interpreter_of(project)
    pins = (f"{name}=={version}\n" for name, version in locked.items() if name not in interpreter.packages)
    options = ("--dry-run", "--report=-", "--constraint=locked.txt")
    with scratch_folder() as folder:
        (folder / "locked.txt").write_text("".join(pins))
        done = _pip(interpreter.python, folder, "install", *options, "--", *requirements)
    if done.code != 0:
        raise Rejected(f"pip finds no wheel for {', '.join(requirements)} ({done.tail.splitlines()[-1][:300]})")
    found = (each["metadata"] for each in json.loads(done.stdout)["install"])
    return {canonicalize_name(each["name"]): each["version"] for each in found}


def layered(project: Project, pins: Mapping[str, str], folder: Path) -> Project:
    """`project` with a new environment in `folder`, which holds `pins` and sees the project's own packages."""
    if not pins:
        return project
    interpreter = interpreter_of(project)
    python, wanted = str(posix.python_of(folder)), [f"{name}=={version}" for name, version in pins.items()]
    done = process.run(
        [interpreter.python, "-I", "-m", "venv", "--without-pip", folder], folder.parent, timeout=TIMEOUT
    )
    if done.code == 0:
        done = _installed(python, wanted, folder)
    if done.code != 0:
        raise NotVerified(f"cannot install {', '.join(wanted)} for the run: {done.tail}")
    theirs = (str(each) for each in interpreter.environment.path if each.name in ("site-packages", "dist-packages"))
    lines = "".join(f"import site; site.addsitedir({each!a})\n" for each in theirs)
    (next(folder.glob("lib/*/site-packages")) / "_project.pth").write_text(lines)
    return replace(
        project,
        toolchain=cast(Toolchain, replace(interpreter, python=python, packages={**interpreter.packages, **pins})),
        fingerprint=" ".join((project.fingerprint, *wanted)),
        sandbox=replace(project.sandbox, readable=(*project.sandbox.readable, folder)),
    )


def _installed(python: str, wanted: Sequence[str], folder: Path) -> process.Finished:
    """Through a cache of the wheels, so that a resume, a replay or a merge needs no network."""
    wheels = platformdirs.user_cache_path("loopdev") / "wheels"
    install = ("install", "--no-deps", "--no-index", f"--find-links={wheels}", "--", *wanted)
    if (done := _pip(python, folder, *install)).code != 0:
        done = _pip(python, folder, "download", "--no-deps", f"--dest={wheels}", "--", *wanted)
        return _pip(python, folder, *install) if done.code == 0 else done
    return done


def _pip(python: str, folder: Path, verb: str, *args: str) -> process.Finished:
    """Our own pip, since the environments of uv and conda may have none."""
    options = ("--only-binary=:all:", "--quiet", "--no-input", "--retries=1", "--disable-pip-version-check")
    command = [sys.executable, "-I", "-m", "pip", "--python", python, verb, *options, *args]
    return process.run(command, folder, timeout=TIMEOUT)
