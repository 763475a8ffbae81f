"""pip-audit on the dependencies that the change adds or alters."""

import json
import sys
from collections.abc import Iterable
from contextlib import nullcontext, suppress

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from loopdev.languages.change import Change, Found, NotApplicable, Side, ToolError
from loopdev.languages.python.checks.dependencies import advisories, manifests
from loopdev.languages.python.checks.dependencies.manifests import Dependency
from loopdev.languages.python.environment.interpreter import interpreter_of
from loopdev.languages.python.files import changed_python, changed_python_before
from loopdev.scorer.report import Axis, Finding, Severity
from loopdev.wording import counted
from loopdev.workspace import process
from loopdev.workspace.scratch import scratch_folder

UNALTERED = "no Python dependency was added or altered"


def check(change: Change) -> Found:
    if not (new := altered(change)):
        raise NotApplicable(UNALTERED)
    before, after = _declared(change, change.base), _declared(change, change.head)
    pins = {(each.name, _version(each, after, change)): each for each in new}
    old_pins = {(each.name, each.pin) for each in before if each.pin and each.name in {name for name, _ in pins}}
    found = advisories.audit({*pins, *old_pins}, change.settings.osv_url)
    old = {(name, alias) for name, version in old_pins for advisory in found[name, version] for alias in advisory.ids}
    findings = [
        Finding("dependencies", Axis.SECURITY, a.severity, f"{name} {version}: {a.summary}", each.path, 0, a.ids[0])
        for (name, version), each in pins.items()
        for a in found[name, version]
        if not any((name, alias) in old for alias in a.ids)
    ]
    criticals = sum(finding.severity is Severity.CRITICAL for finding in findings)
    return Found(findings, f"pip-audit on {counted(len(pins), 'package')}", critical_cves=criticals)


def altered(change: Change) -> list[Dependency]:
    paths = (path for file in change.files for path in (file.before, file.after) if path)
    if not (any(path.endswith(manifests.ENDINGS) for path in paths) or _of_scripts(change, change.head)):
        return []
    known = {(each.name, each.specifier, each.url) for each in _declared(change, change.base)}
    return [each for each in _declared(change, change.head) if (each.name, each.specifier, each.url) not in known]


def declared_names(change: Change, script: str = "") -> set[str]:
    """The project's, and those that the file `script` declares for itself."""
    own = manifests.of_script(script, change.head.text(script)) if script else []
    return {each.name for each in (*_of_manifests(change, change.head), *own)}


def _declared(change: Change, side: Side) -> list[Dependency]:
    return [*_of_manifests(change, side), *_of_scripts(change, side)]


def _of_manifests(change: Change, side: Side) -> list[Dependency]:
    changed = {file.after for file in change.files} if side is change.head else set()

    def text(path: str) -> str:
        data = (side.root / path).read_bytes()
        return data.decode(json.detect_encoding(data), "replace")  # PowerShell's `pip freeze >` writes UTF-16

    return manifests.read_all(change.git.files(side.tree), text, strict=changed)


def _of_scripts(change: Change, side: Side) -> list[Dependency]:
    """Of the scripts that the change touches. Metadata that cannot be read is an error only in their new form."""
    found = []
    for path in [path for path, _ in changed_python(change)] if side is change.head else changed_python_before(change):
        with nullcontext() if side is change.head else suppress(ToolError):
            found += manifests.of_script(path, side.text(path))
    return found


def _version(dependency: Dependency, declared: Iterable[Dependency], change: Change) -> str:
    """What will be installed, as far as that can be known without running a package's own code."""
    if dependency.url:
        raise ToolError(f"{dependency.path}: {dependency.url} has no published version that could be audited")
    try:
        canonicalize_name(dependency.name, validate=True)  # it goes into pip's and pip-audit's input
        allowed = SpecifierSet(dependency.specifier)
    except ValueError:
        raise ToolError(f"{dependency.path}: cannot read the name or version of {dependency.name!r}") from None
    locked = (each.pin for each in declared if each.name == dependency.name)
    lowest = (each.version.removesuffix(".*") for each in allowed if each.operator in (">=", "~=", "=="))
    for version in (dependency.pin, *locked, interpreter_of(change.project).packages.get(dependency.name), *lowest):
        if version and allowed.contains(version, prereleases=True):
            return version
    return _newest(dependency)


def _newest(dependency: Dependency) -> str:
    """Asked of the user's own package index. Only wheels, since pip would run a source package to read its version."""
    options = [
        "--dry-run",
        "--ignore-installed",
        "--no-deps",
        "--only-binary=:all:",
        "--quiet",
        "--retries=1",
        "--report=-",
    ]
    with scratch_folder() as folder:
        command = [sys.executable, "-I", "-m", "pip", "install", *options, "--", dependency.name + dependency.specifier]
        done = process.run(command, folder, timeout=120)
    try:
        return str(json.loads(done.stdout)["install"][0]["metadata"]["version"])
    except (ValueError, LookupError):
        raise ToolError(
            f"{dependency.name} is not pinned, locked or installed, and the index gave no version of it"
        ) from None
