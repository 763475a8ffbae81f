"""The changed statements to watch while the tests run."""

import ast
import re
from collections.abc import Iterator

from loopdev.languages.change import Change
from loopdev.languages.python.files import changed_sources
from loopdev.languages.python.syntax import outline
from loopdev.languages.test_runs import Place
from loopdev.workspace import paths

_COLUMN = re.compile(r"(?:Column|mapped_column|\w+Field|ForeignKey|relationship)$")


def watched(change: Change) -> list[Place]:
    """Where each changed statement inside a function starts."""
    places: list[Place] = []
    for path, file in changed_sources(change):
        if path.endswith(".py"):
            lines = {node.lineno for node in _statements(change.head.text(path)) if _own_lines(node) & file.added}
            places += ((path, line) for line in sorted(lines))
    return places


def every_place(change: Change) -> list[Place]:
    """Also changed statements outside functions, and the start of a function that changed in another way."""
    places = [place for place in watched(change) if paths.is_code(place[0])]
    for path, file in changed_sources(change):
        if paths.is_code(path):
            text, inside = change.head.text(path), {line for each, line in places if each == path}
            outside = (node for node in _outer(outline.parse_or_empty(text).body) if _own_lines(node) & file.added)
            old = {_code_of(each.node) for each in outline.definitions(change.base.text(file.before))}
            functions = (each.node for each in outline.definitions(text) if isinstance(each.node, outline.Function))
            altered = (
                each for each in functions if _code_of(each) not in old and inside.isdisjoint(outline.span(each))
            )
            starts = (next((node for node in each.body if not _is_inert(node)), None) for each in altered)
            places += ((path, node.lineno) for node in (*outside, *starts) if node)
    return list(dict.fromkeys(places))


def _statements(text: str) -> Iterator[ast.stmt]:
    for function in ast.walk(outline.parse_or_empty(text)):
        # A compiler that reads the function's bytecode would not know our marks.
        if isinstance(function, outline.Function) and not any("jit" in ast.unparse(d) for d in function.decorator_list):
            fields = {inner for node in ast.walk(function) if isinstance(node, ast.ClassDef) for inner in node.body}
            inner = (node for part in function.body for node in ast.walk(part) if isinstance(node, ast.stmt))
            yield from (node for node in inner if node not in fields and not _is_inert(node))


def _outer(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """The statements that run on import, but for imports and definitions themselves."""
    for node in body:
        if isinstance(node, ast.ClassDef):
            yield from _outer(node.body)
        elif not (isinstance(node, outline.Function) or outline.is_import(node) or _is_inert(node)):
            yield node


def _code_of(node: ast.stmt) -> str:
    return outline.without_docstrings(ast.unparse(node)) if isinstance(node, outline.Function) else ""


def _is_inert(node: ast.stmt) -> bool:
    abstract = isinstance(node, ast.Raise) and "NotImplementedError" in ast.unparse(node)
    return outline.is_no_op(node) or abstract or isinstance(node, ast.Global | ast.Nonlocal)


def _own_lines(node: ast.stmt) -> set[int]:
    """A compound statement's own are those of its header."""
    body = getattr(node, "body", None)
    return set(range(node.lineno, max(body[0].lineno, node.lineno + 1))) if body else set(outline.span(node))


def changed_models(change: Change) -> dict[str, Place]:
    found = {}
    for path, file in changed_sources(change):
        if paths.is_code(path):
            before = _models(change.base.text(file.before))
            for name, (line, declared) in _models(change.head.text(path)).items():
                if declared != before.get(name, (0, ""))[1]:
                    found[name] = path, line
    return found


def _models(text: str) -> dict[str, tuple[int, str]]:
    """The line and the declarations of each class that an ORM maps."""
    found = {}
    for node in (each.node for each in outline.definitions(text)):
        if isinstance(node, ast.ClassDef) and node.bases:
            declared = [
                each for each in node.body if outline.bound_name(each) and not isinstance(each, outline.Function)
            ]
            calls = (inner for each in declared for inner in ast.walk(each) if isinstance(inner, ast.Call))
            if any(_COLUMN.search(ast.unparse(call.func)) for call in calls):
                found[node.name] = node.lineno, "".join(map(ast.dump, declared))
    return found
