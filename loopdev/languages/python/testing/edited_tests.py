"""Whether an edit of tests, fixtures or pytest's settings could change what old tests report."""

import ast
import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from loopdev.languages.change import Change
from loopdev.languages.python.checks import tool_settings
from loopdev.languages.python.files import (
    is_python,
    is_test_code,
    is_test_module,
)
from loopdev.languages.python.syntax import outline
from loopdev.workspace.git import Changed

_SETTINGS = ("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini", "setup.cfg")
_NAME_IS_GONE = re.compile(r"(?m)^E\s+(?:ImportError|ModuleNotFoundError|AttributeError: (?:<?module|type object))")


def can_change_results(change: Change, file: Changed) -> bool:
    path = file.before or file.after or ""
    if (folder := path.removesuffix("pyproject.toml")) in ("", change.project.folder):
        old, new = (tool_settings.table(side.root / folder, "pytest") for side in (change.base, change.head))
        return old != new
    if PurePosixPath(path).name in _SETTINGS:
        before, after = change.base.text(file.before), change.head.text(file.after)
        return _pytest_section(before) != _pytest_section(after) or ("pytest" in path and before != after)
    if not (is_python(path) and is_test_code(path)):
        return False
    if file.before is None and is_test_module(path):
        return reaches_out(change, file)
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


def reaches_out(change: Change, file: Changed) -> bool:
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


def lacks_a_name(failure: str, *, collected: bool) -> bool:
    """Whether a test failed only because something that it names is gone."""
    return bool(
        _NAME_IS_GONE.search(failure) or (not collected and re.search("ImportError|ModuleNotFoundError", failure))
    )
