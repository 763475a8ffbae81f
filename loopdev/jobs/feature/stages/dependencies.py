"""The plan's dependencies: resolved, audited, declared, locked, and installed where only this run sees them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from loopdev import leaks, progress
from loopdev.errors import Rejected
from loopdev.jobs.feature.context import Run, Work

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
    project = run.project.toolchain.installed(run.project, pins, run.worktree.environment)
    return replace(run, gate=run.gate.using(project)), run.commit(work, tree, f"Declare {', '.join(requirements)}")


def _vet(run: Run, requirements: Sequence[str]) -> _Vetted:
    progress.stage(f"Dependencies: {', '.join(requirements)}")
    worktree, project, tree = run.worktree, run.project, run.worktree.tree()
    try:
        files, pins = project.toolchain.adding(project, worktree, requirements, run.settings.osv_url)
        texts = {path: data.decode("latin-1") for path, data in files.items()}  # any byte, as a character
        if any(len(leaks.find(text)) > len(leaks.find(run.gate.base.text(path))) for path, text in texts.items()):
            raise Rejected("the lock file would hold a credential of the package index. Plan without it")
        return _Vetted(texts, pins)
    except Rejected as error:
        return _Vetted(refusal=leaks.redact(str(error).replace(f"{worktree.root}{os.sep}", "")))
    finally:
        worktree.switch(tree)
