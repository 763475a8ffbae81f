"""The plan's dependencies: resolved, audited, declared, locked, and installed where only this run sees them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from loopdev import leaks, progress
from loopdev.errors import Rejected
from loopdev.jobs.feature.context import Run, Work
from loopdev.languages.project import Project
from loopdev.languages.python.checks.dependencies import advisories, declare
from loopdev.languages.python.environment import install

MAX_DEPENDENCIES = 10
INSTALLED = "installed"  # the ledger's key for the versions that a run added


@dataclass(frozen=True)
class _Vetted:
    """The new text of each list and lock file and what to install, or else why not."""

    files: dict[str, str] = field(default_factory=dict)
    pins: dict[str, str] = field(default_factory=dict)
    refusal: str = ""


def vetted(run: Run, requirements: Sequence[str]) -> _Vetted:
    """Raises Rejected, with a reason for the planner, unless they can all be added."""
    if len(requirements) > MAX_DEPENDENCIES:
        raise Rejected(f"it has more than {MAX_DEPENDENCIES} dependencies")
    found = run.ledger.step(f"dependencies/{' '.join(requirements)}", lambda: _vet(run, requirements), _Vetted)
    if found.refusal:
        raise Rejected(found.refusal)
    return found


def add(run: Run, requirements: Sequence[str], work: Work) -> tuple[Run, Work]:
    if not requirements:
        return run, work
    found = vetted(run, requirements)
    run.worktree.switch(work.tree)
    tree = run.worktree.write({path: text.encode("latin-1") for path, text in found.files.items()})
    pins = run.ledger.step(INSTALLED, lambda: found.pins, dict[str, str])
    project = install.layered(run.project, pins, run.worktree.environment)
    return replace(run, gate=run.gate.using(project)), run.commit(work, tree, f"Declare {', '.join(requirements)}")


def _vet(run: Run, requirements: Sequence[str]) -> _Vetted:
    progress.stage(f"Dependencies: {', '.join(requirements)}")
    worktree, project, tree = run.worktree, run.project, run.worktree.tree()
    try:
        absent = [text for text in requirements if not _satisfied(project, text)]
        files = declare.declared(worktree, project, requirements)
        # Before the lock, whose tool may build what it locks.
        pins = _audited(run, install.resolve(project, absent, {})) if absent else {}
        worktree.write(dict(files))
        if lock := declare.locked(worktree, project):
            worktree.check_unprotected(*lock)
            exact = install.resolve(project, absent, declare.pins(lock)) if absent else {}
            pins = exact if exact == pins else _audited(run, exact)
        texts = {path: data.decode("latin-1") for path, data in (files | lock).items()}  # any byte, as a character
        if any(len(leaks.find(text)) > len(leaks.find(run.gate.base.text(path))) for path, text in texts.items()):
            raise Rejected("the lock file would hold a credential of the package index. Plan without it")
        return _Vetted(texts, pins)
    except Rejected as error:
        return _Vetted(refusal=leaks.redact(str(error).replace(f"{worktree.root}{os.sep}", "")))
    finally:
        worktree.switch(tree)


def _satisfied(project: Project, text: str) -> bool:
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        raise Rejected(f"the dependency {text!r} is not a requirement such as name>=1.2") from None
    if requirement.url or not text.isprintable() or requirement.name.endswith((".whl", ".zip", ".gz")):
        raise Rejected(f"the dependency {text!r} is not a published package. Give a name, such as name>=1.2")
    version = project.packages.get(canonicalize_name(requirement.name))
    return bool(version and not requirement.extras and requirement.specifier.contains(version, prereleases=True))


def _audited(run: Run, pins: dict[str, str]) -> dict[str, str]:
    for (name, version), found in advisories.audit(pins.items(), run.settings.osv_url).items():
        if grave := next((advisory for advisory in found if advisory.severity.blocks), None):
            raise Rejected(
                f"{name} {version} has a {grave.severity} advisory, {grave.ids[0]}: {grave.summary}. "
                "Ask for a version without it, or plan without the package"
            )
    return pins
