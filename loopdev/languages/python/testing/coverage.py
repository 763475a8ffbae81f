"""Changed lines that no test runs."""

import ast
from collections import defaultdict
from collections.abc import Iterator, Sequence

from loopdev.languages.change import Change
from loopdev.languages.python.syntax import outline
from loopdev.reviewers.tests.runner import Place
from loopdev.scorer.report import Axis, Finding, Severity
from loopdev.workspace import paths

MAX_FINDINGS = 8  # so that code which only another system can run does not sink the aggregate by itself


def watched(change: Change) -> list[Place]:
    """Where each changed statement inside a function starts."""
    return [
        (path, line)
        for path, file in change.python
        if path.endswith(".py") and not paths.is_test_code(path)
        for line in sorted(
            {node.lineno for node in _statements(change.head.text(path)) if _own_lines(node) & file.added}
        )
    ]


def every_place(change: Change) -> list[Place]:
    """Also changed statements outside functions, and the start of a function that changed in another way."""
    places = [place for place in watched(change) if paths.is_code(place[0])]
    for path, file in change.python:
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


def findings(change: Change, places: Sequence[Place], unreached: Sequence[Place]) -> list[Finding]:
    """One for each definition: MEDIUM where none of its changed lines ran, LOW where some did."""
    groups: dict[tuple[str, str], list[int]] = defaultdict(list)
    for path, line in places:
        owner = outline.enclosing(change.head.text(path), line)
        groups[path, owner.name if owner else path].append(line)
    found, never = [], set(unreached)
    for (path, name), lines in groups.items():
        if missed := [line for line in lines if (path, line) in never]:
            severity = Severity.MEDIUM if missed == lines else Severity.LOW
            summary = f"no test runs {len(missed)} of the {len(lines)} changed statement(s) in {name}"
            evidence = change.head.line(path, missed[0])
            found.append(Finding("tests", Axis.TESTS, severity, summary, path, missed[0], "unreached", evidence))
    return sorted(found, key=lambda finding: -finding.severity.penalty)[:MAX_FINDINGS]


def _statements(text: str) -> Iterator[ast.stmt]:
    for function in ast.walk(outline.parse_or_empty(text)):
        # A compiler that reads the function's bytecode would not know our marks.
        if isinstance(function, outline.Function) and not any("jit" in ast.unparse(d) for d in function.decorator_list):
            fields = {id(inner) for node in ast.walk(function) if isinstance(node, ast.ClassDef) for inner in node.body}
            inner = (node for part in function.body for node in ast.walk(part) if isinstance(node, ast.stmt))
            yield from (node for node in inner if id(node) not in fields and not _is_inert(node))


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
    constant = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    abstract = isinstance(node, ast.Raise) and "NotImplementedError" in ast.unparse(node)
    return constant or abstract or isinstance(node, ast.Pass | ast.Global | ast.Nonlocal)


def _own_lines(node: ast.stmt) -> set[int]:
    """A compound statement's own are those of its header."""
    body = getattr(node, "body", None)
    return set(range(node.lineno, max(body[0].lineno, node.lineno + 1))) if body else set(outline.span(node))
