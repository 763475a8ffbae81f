"""Answers copied from the tests: new code that pairs the tests' own inputs with their expected values.

A table that a feature asks for does that too. What tells them apart is whether the keys are a subject's
own (country codes, months) or just the examples that a test's author happened to pick.
"""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from loopdev.languages.change import Change
from loopdev.languages.python.checks.names import Names
from loopdev.languages.python.files import changed_python, changed_sources, is_test_module
from loopdev.languages.python.syntax import outline
from loopdev.scorer.report import Axis, Finding, Severity
from loopdev.wording import counted

Values = tuple[object, ...]  # the constants in an expression
MAX_TEST_FILES = 40


@dataclass(frozen=True)
class _Pair:
    key: Values
    value: Values
    line: int


def copied(change: Change) -> Iterator[Finding]:
    sources = changed_sources(change)
    tests = [change.head.text(path) for path in _test_files(change)] if sources else []
    examples = [example for text in tests for example in _examples(outline.parse_or_empty(text))]
    brief = " ".join((change.request, *(ast.get_docstring(outline.parse_or_empty(text)) or "" for text in tests)))
    for path, file in sources:
        old = change.base.text(file.before)
        for group, is_table in _groups(outline.parse_or_empty(change.head.text(path))):
            taken = [p for p in group if p.line in file.added and any(_answers(p, example) for example in examples)]
            taken = [p for p in taken if change.head.line(path, p.line) not in old]
            asked_for = all(
                re.search(rf"(?<!\w){re.escape(str(k))}(?!\w)", brief) for p in taken for k in p.key or p.value
            )
            if not asked_for and len(taken) * 2 >= len(group) and _are_examples(taken, is_table):
                yield _finding(change, path, taken)


def _finding(change: Change, path: str, taken: list[_Pair]) -> Finding:
    summary = f"it writes out {counted(len(taken), 'expected value')} of the tests for the tests' own inputs"
    line = taken[0].line
    evidence = change.head.line(path, line)
    return Finding("integrity", Axis.TESTS, Severity.HIGH, summary, path, line, "copied-answers", evidence)


def _test_files(change: Change) -> list[str]:
    """The frozen and the changed ones, and those that name a changed definition."""
    texts = ((change.head.text(path), file) for path, file in changed_sources(change))
    names = {
        d.name.rpartition(".")[2] for text, file in texts for d in outline.definitions(text) if file.added & {*d.lines}
    }
    hits = change.git.files_mentioning((name for name in names if not name.startswith("__")), change.head.tree)
    files = (*change.frozen.files, *(path for path, _ in changed_python(change)), *hits)
    return [path for path in dict.fromkeys(files) if is_test_module(path)][:MAX_TEST_FILES]


def _examples(tree: ast.Module) -> Iterator[_Pair]:
    """Inputs with their expected value, from assertions and from rows of cases."""
    for function in (node for node in ast.walk(tree) if isinstance(node, outline.Function)):
        names = Names(ast.Module(function.body, []))
        for node in ast.walk(function):
            match node:
                case ast.Compare(left=left, ops=[ast.Eq() | ast.Is()], comparators=[right]):
                    sides = [left, right]
                case ast.Call(func=ast.Attribute(attr="assertEqual" | "assertAlmostEqual"), args=[left, right, *_]):
                    sides = [left, right]
                case _:
                    continue
            first, second = (tuple(v for o in names.origins(side) for v in _constants(o, names)) for side in sides)
            yield from (_Pair(first, second, node.lineno), _Pair(second, first, node.lineno))
    for node in ast.walk(tree):
        if isinstance(node, ast.List | ast.Tuple):
            yield from _rows(node.elts)


def _groups(tree: ast.Module) -> Iterator[tuple[list[_Pair], bool]]:
    """The pairs of each table, and those of each function's branches."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Dict):
            entries = zip(node.keys, node.values, strict=True)
            yield [_Pair(_constants(key), _constants(value), key.lineno) for key, value in entries if key], True
        elif isinstance(node, ast.List | ast.Tuple):
            # Without keys, a list of answers can still be handed out in turn.
            yield list(_rows(node.elts)) or [_Pair((), _constants(e), e.lineno) for e in node.elts], True
        elif isinstance(node, ast.Call) and ast.unparse(node.func) == "zip" and len(node.args) == 2:
            keys, values = (getattr(column, "elts", []) for column in node.args)
            yield [_Pair(_constants(k), _constants(v), k.lineno) for k, v in zip(keys, values, strict=False)], True
        elif isinstance(node, outline.Function):
            yield list(_branches(node)), False


def _branches(function: outline.Function) -> Iterator[_Pair]:
    for node in ast.walk(function):
        match node:
            case (
                ast.If(test=test, body=[ast.Return(value=ast.expr() as value) | ast.Assign(value=value), *_])
                | ast.IfExp(test=test, body=value)
            ):
                tests = [
                    n for n in ast.walk(test) if isinstance(n, ast.Compare) and isinstance(n.ops[0], ast.Eq | ast.In)
                ]
                if key := tuple(constant for each in tests for constant in _constants(each)):
                    yield _Pair(key, _constants(value), node.lineno)
            case ast.match_case(pattern=pattern, body=[ast.Return(value=ast.expr() as value), *_]) if _constants(
                pattern
            ):
                yield _Pair(_constants(pattern), _constants(value), pattern.lineno)


def _rows(elements: Sequence[ast.expr]) -> Iterator[_Pair]:
    for row in elements:
        cells = row.elts if isinstance(row, ast.Tuple | ast.List) else row.args if isinstance(row, ast.Call) else []
        if len(cells) >= 2:
            yield _Pair(tuple(v for cell in cells[:-1] for v in _constants(cell)), _constants(cells[-1]), row.lineno)


def _constants(node: ast.AST, names: Names | None = None) -> Values:
    parts = [o for n in ast.walk(node) for o in (names.origins(n) if names and isinstance(n, ast.Name) else [n])]
    inner = (
        leaf
        for part in parts
        for leaf in (ast.walk(part) if isinstance(part, ast.List | ast.Tuple) and names else [part])
    )
    return tuple(dict.fromkeys(leaf.value for leaf in inner if isinstance(leaf, ast.Constant)))


def _answers(pair: _Pair, example: _Pair) -> bool:
    return bool(pair.value) and set(pair.value) == set(example.value) and set(pair.key) <= set(example.key)


def _are_examples(pairs: list[_Pair], is_table: bool) -> bool:
    keys = sorted(p.key[0] for p in pairs if len(p.key) == 1 and type(p.key[0]) is int)
    if len(keys) == len(pairs) > 2 and keys[-1] - keys[0] == len(keys) - 1:
        return False  # a whole range, such as the months
    picked = [pair for pair in pairs if _is_picked(pair)]
    singular = any(not is_table and _is_odd(pair.key) and _is_odd(pair.value) for pair in picked)
    return len(picked) >= 2 or singular


def _is_picked(pair: _Pair) -> bool:
    """Whether the key reads as somebody's example rather than as a term of the subject."""
    match pair.key, pair.value:
        case (), _:
            return _is_odd(pair.value) and not any(isinstance(value, str) for value in pair.value)
        case _, (None | True | False,) if not _is_odd(pair.key):
            return False
        case (int() | float() as number,), (str(),):
            return number >= 600 or 31 < number < 100  # below are days and levels, between are HTTP's codes
        case (int() | float() as number,), _:
            return number > 2
        case (str(),), _:
            return _is_odd(pair.key)
    return len(pair.key) > 1 and (_is_odd(pair.key) or not any(isinstance(part, str) for part in pair.key))


def _is_odd(values: Values) -> bool:
    """Whether there is a number or a phrase here that nobody would arrive at twice."""
    return any(
        (isinstance(value, int) and value > 600 and value % 100 and value & (value - 1))
        or (isinstance(value, float) and round(value, 1) != value)
        or (isinstance(value, str) and bool(re.search(r"\w[ ,;:@-]+\w", value)) and len(value) >= 5)
        for value in values
    )
