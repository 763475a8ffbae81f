"""New dependencies of a Python project: resolved, audited, declared and locked."""

from collections.abc import Sequence

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from loopdev.errors import Rejected
from loopdev.languages.project import Project
from loopdev.languages.python.checks.dependencies import advisories, declare
from loopdev.languages.python.environment import install
from loopdev.languages.python.environment.interpreter import interpreter_of
from loopdev.workspace.worktree import Worktree


def adding(
    project: Project, worktree: Worktree, requirements: Sequence[str], osv_url: str
) -> tuple[dict[str, bytes], dict[str, str]]:
    absent = [text for text in requirements if not _satisfied(project, text)]
    declared = declare.declared(worktree, project, requirements)
    # Before the lock, whose tool may build what it locks.
    pins = _audited(install.resolve(project, absent, {}), osv_url) if absent else {}
    worktree.write(dict(declared))
    if lock := declare.locked(worktree, project):
        worktree.check_unprotected(*lock)
        exact = install.resolve(project, absent, declare.pins(lock)) if absent else {}
        pins = exact if exact == pins else _audited(exact, osv_url)
    return declared | lock, pins


def _satisfied(project: Project, text: str) -> bool:
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        raise Rejected(f"the dependency {text!r} is not a requirement such as name>=1.2") from None
    if requirement.url or not text.isprintable() or requirement.name.endswith((".whl", ".zip", ".gz")):
        raise Rejected(f"the dependency {text!r} is not a published package. Give a name, such as name>=1.2")
    version = interpreter_of(project).packages.get(canonicalize_name(requirement.name))
    return bool(version and not requirement.extras and requirement.specifier.contains(version, prereleases=True))


def _audited(pins: dict[str, str], osv_url: str) -> dict[str, str]:
    for (name, version), found in advisories.audit(pins.items(), osv_url).items():
        if grave := next((advisory for advisory in found if advisory.severity.blocks), None):
            raise Rejected(
                f"{name} {version} has a {grave.severity} advisory, {grave.ids[0]}: {grave.summary}. "
                "Ask for a version without it, or plan without the package"
            )
    return pins
