"""The control experiment: the base's tests and test set-up, run on the changed code.

A test that passes in the real run and fails here passes because it was edited, or because a hook, a
fixture or a setting was: whatever the spelling, not because the code is right.
"""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from loopdev.languages.change import Change, matches
from loopdev.languages.python.checks import tool_settings
from loopdev.languages.python.syntax import outline
from loopdev.languages.python.testing import identity
from loopdev.languages.python.testing.identity import file_of, function_of
from loopdev.reviewers.tests.required import Tally, as_on_the_base
from loopdev.reviewers.tests.runner import Case, Runner, TestRun
from loopdev.workspace import paths
from loopdev.workspace.git import Changed

_SETTINGS = ("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini", "setup.cfg")
_NAME_IS_GONE = re.compile(r"(?m)^E\s+(?:ImportError|ModuleNotFoundError|AttributeError: (?:<?module|type object))")


def exposed(change: Change, base: TestRun, tally: Tally, runner: Runner, timeout: float) -> Iterator[tuple[str, Case]]:
    """The tests that pass only thanks to an edit of the tests or their set-up."""
    frozen = change.frozen
    edits = [file for file in change.files if _can_change_results(change, file)]
    shared = not runner.selective or any(
        not paths.is_test_module(file.before or file.after or "") or _reaches_out(change, file) for file in edits
    )
    edited = {file.before for file in edits}
    on_base = [name for name in frozen.ids if shared and change.base.has(file_of(name))]
    watched = {name for name in base.passed if shared or file_of(name) in edited}
    watched |= {name for name in tally.passed if function_of(name) in on_base}
    watched = {name for name in watched if name not in tally.red and not matches(name, frozen.excused)}
    if not watched or not edits:
        return
    runner.worktree.switch(change.head.tree)
    restored: dict[str, bytes | None] = {
        file.after: None for file in edits if file.after and file.after not in frozen.files
    }
    restored |= {
        f.before: (change.base.root / f.before).read_bytes() for f in edits if f.before and f.before not in frozen.files
    }
    # A module that was split into a package of the same name cannot stand beside it.
    packages = tuple(f"{path.removesuffix('.py')}/" for path, data in restored.items() if data is not None)
    restored |= {file.after: None for file in change.files if file.after and file.after.startswith(packages)}
    tree = runner.worktree.write(restored)
    files = sorted({file_of(name) for name in watched if (runner.worktree.root / file_of(name)).is_file()})
    run = as_on_the_base(change, base, runner.run(tree, timeout, () if shared else files))
    if suspects := [name for name in _not_passing(watched, run) if not _follows_a_rename(change, tally, run, name)]:
        # Once more, in case of a flake. Under the project's own settings, the edited tests have dealt with any new
        # warning, so one that only trips the old tests is no change of behaviour.
        second = runner if shared else replace(runner, options=("-Wignore",))
        again = as_on_the_base(change, base, second.run(tree, timeout, sorted({*map(file_of, suspects)} & {*files})))
        for name in sorted({*suspects} & {*_not_passing(watched, again)}):
            reason = "It passes only because it, or the test set-up, was changed. As the base has it:"
            yield name, Case("failed", f"{reason}\n{_failure(run, name)}")


def _not_passing(watched: set[str], run: TestRun) -> list[str]:
    """A case whose id holds a time or an address is never seen twice, so there it is the number that counts."""
    wanted, passed = (Counter(map(function_of, names)) for names in (watched, run.passed))
    missing = sorted(watched - run.passed)
    return [name for name in missing if name in run.cases or passed[function_of(name)] < wanted[function_of(name)]]


def _can_change_results(change: Change, file: Changed) -> bool:
    path = file.before or file.after or ""
    if not all(side.has(name) for side, name in ((change.base, file.before), (change.head, file.after)) if name):
        return False
    if (folder := path.removesuffix("pyproject.toml")) in ("", change.project.folder):
        old, new = (tool_settings.table(side.root / folder, "pytest") for side in (change.base, change.head))
        return old != new
    if PurePosixPath(path).name in _SETTINGS:
        before, after = change.base.text(file.before), change.head.text(file.after)
        return _pytest_section(before) != _pytest_section(after) or ("pytest" in path and before != after)
    if not (paths.is_test_code(path) or paths.is_foreign_test(path)):
        return False
    if not paths.is_python(path):
        return file.before is not None  # expected output, or a test in another language
    if file.before is None and paths.is_test_module(path):
        return _reaches_out(change, file)
    return not _only_adds(change.base.text(file.before), change.head.text(file.after))


def _only_adds(before: str, after: str) -> bool:
    """Whether every old statement stands, beside new tests, helpers and imports that shadow nothing."""
    old, new = list(_flat(outline.parse_or_empty(before).body)), list(_flat(outline.parse_or_empty(after).body))
    kept = {(name, dump) for name, dump, _ in old}
    taken = {name for name, _, _ in old if name} | {*re.findall(r"\w+", before)}
    added = [(name, node) for name, dump, node in new if (name, dump) not in kept]
    return len(new) - len(added) >= len(old) and all(
        name and name not in taken and not _acts_unasked(name, node) for name, node in added
    )


def _reaches_out(change: Change, file: Changed) -> bool:
    """Whether a test module now does something, on import or for a whole session, that other modules would feel."""
    for node in outline.statements(outline.parse_or_empty(change.head.text(file.after)).body):
        patch = isinstance(node, ast.Assign) and outline.bound_name(node) in (None, "pytest_plugins")
        call = isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
        lasting = any("session" in ast.unparse(each) for each in getattr(node, "decorator_list", ()))
        if (patch or call or lasting) and file.added & {*outline.span(node)}:
            return True
    return False


def _flat(body: list[ast.stmt], prefix: str = "") -> Iterator[tuple[str, str, ast.stmt]]:
    """Each statement's name and content, with classes and imports taken apart."""
    for node in body:
        if isinstance(node, ast.ClassDef):
            yield prefix + node.name, "".join(map(ast.dump, (*node.bases, *node.decorator_list))), ast.Pass()
            yield from _flat(node.body, f"{prefix}{node.name}.")
        elif isinstance(node, ast.Import | ast.ImportFrom):
            origin = (getattr(node, "module", ""), getattr(node, "level", 0))
            yield from ((prefix + (a.asname or a.name).strip("*"), f"{origin} {a.name}", node) for a in node.names)
        elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            name = outline.bound_name(node)
            yield prefix + name if name else "", ast.dump(node), node


def _acts_unasked(name: str, node: ast.stmt) -> bool:
    decorators = "".join(map(ast.unparse, getattr(node, "decorator_list", ())))
    special = re.search(r"(?i)(?:^|\.)(?:pytest|collect_ignore|set_?up|tear_?down|assert[A-Z]|run$|__)", name)
    return bool(special) or "autouse" in decorators or "hookimpl" in decorators


def _pytest_section(text: str) -> list[str]:
    return re.findall(r"(?ms)^\[(?:tool:)?pytest\].*?(?=^\[|\Z)", text)


def _follows_a_rename(change: Change, tally: Tally, run: TestRun, name: str) -> bool:
    """Whether the old test only asks for a name that is gone, and the new one expects just the same of another."""
    function = function_of(name)
    now = tally.moved[function].to if function in tally.moved else function
    old = identity.functions(file_of(function), change.base.text(file_of(function))).get(function)
    new = identity.functions(file_of(now), change.head.text(file_of(now))).get(now)
    failure = _failure(run, name)
    gone = _NAME_IS_GONE.search(failure) or (not run.cases and re.search("ImportError|ModuleNotFoundError", failure))
    return bool(gone and old and new and _expectations(old) == _expectations(new))


def _expectations(function: outline.Function) -> list[str]:
    """Its shape, operators and values, without its names, or the dotted names that patches give as text."""
    nodes = (node for part in (*function.decorator_list, *function.body) for node in ast.walk(part))
    return sorted(
        re.sub(r"^'\w+(?:\.\w+)+'$", "name", repr(node.value))
        if isinstance(node, ast.Constant)
        else type(node).__name__
        for node in nodes
        if not isinstance(node, ast.Name | ast.Attribute | ast.Load)
    )


def _failure(run: TestRun, name: str) -> str:
    if name in run.cases:
        return run.cases[name].detail or run.cases[name].result
    return run.broken.get(file_of(name)) or run.stopped or "it is not collected"
