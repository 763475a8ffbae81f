"""Which test is which: ids, the functions behind them, and tests that were renamed or moved."""

import ast
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from difflib import SequenceMatcher

from loopdev.languages.change import Change, Side
from loopdev.languages.python.syntax import outline
from loopdev.workspace import paths

SIMILAR = 0.75
_VARYING = re.compile(
    r"(?i)[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|0x[\da-f]{6,}|\b[\da-f]{16,}\b|(?<![\w.])/[\w.+-]+(?:/[\w.+-]+)+|"
    r"(?:localhost|\d+(?:\.\d+){3}):\d+|\d{4}-\d\d-\d\d[T ][\d:.]+|\b\d{10,}(?:\.\d+)?"
)


@dataclass(frozen=True)
class Move:
    """`edited`: it resembles the old test, and is not the same."""

    to: str
    edited: bool = False


def function_of(test_id: str) -> str:
    return test_id.partition("[")[0]


def file_of(test_id: str) -> str:
    return test_id.partition("::")[0]


def functions(path: str, text: str) -> dict[str, outline.Function]:
    """The test functions that pytest's default rules would collect, by id."""
    every = outline.definitions(text)
    classes = {
        d.name
        for d in every
        if isinstance(d.node, ast.ClassDef)
        and (d.node.name.startswith("Test") or any("TestCase" in ast.unparse(base) for base in d.node.bases))
    }
    return {
        f"{path}::{d.name.replace('.', '::')}": d.node
        for d in every
        if isinstance(d.node, outline.Function)
        and d.node.name.startswith("test")
        and d.name.rpartition(".")[0] in ("", *classes)
        and not any("fixture" in ast.unparse(decorator) for decorator in d.node.decorator_list)
    }


def moves(change: Change, gone: Iterable[str], arrived: Iterable[str]) -> dict[str, Move]:
    """Where each test function that is gone from the base went: by its body, else its name, else a likeness."""
    old, new = _bodies(change.base, gone), _bodies(change.head, arrived)
    found: dict[str, Move] = {}

    def same_body(before: str, after: str) -> float:
        return bool(old[before]) and old[before] == new[after]

    def same_name(before: str, after: str) -> float:
        return before.rpartition("::")[2].rpartition(" > ")[2] == after.rpartition("::")[2].rpartition(" > ")[2]

    def alike(before: str, after: str) -> float:
        matcher = SequenceMatcher(None, old[before].split(), new[after].split(), autojunk=False)
        return matcher.ratio() if old[before] and matcher.quick_ratio() >= SIMILAR else 0

    for likeness in (same_body, same_name, alike):
        for before in old.keys() - found.keys() if new else ():
            free = sorted(new.keys() - {move.to for move in found.values()}) if likeness is not alike else sorted(new)
            score, after = max(((likeness(before, after), after) for after in free), default=(0, ""))
            if score >= SIMILAR:
                found[before] = Move(after, edited=old[before] != new[after])
    return found


def body(function: outline.Function) -> str:
    """All of a test but its name, its docstring and the `self` that a move into a class would add."""
    statements = function.body[1:] if outline.docstring(function) else function.body
    arguments = [argument.arg for argument in function.args.args if argument.arg != "self"]
    return "\n".join((*map(ast.unparse, function.decorator_list), *arguments, *map(ast.unparse, statements)))


def asserts(function: outline.Function) -> bool:
    """Whether it can fail on a wrong result: an assertion that is not a constant, or a helper that makes one."""
    for node in ast.walk(function):
        if isinstance(node, ast.Assert) and not isinstance(node.test, ast.Constant):
            return True
        if isinstance(node, ast.Call) and re.search(
            r"(?i)assert|raises|warns|fail|check|verify|expect", ast.unparse(node.func)
        ):
            return True
    return False


def _bodies(side: Side, ids: Iterable[str]) -> dict[str, str]:
    wanted = sorted(ids)
    files = {file for file in map(file_of, wanted) if paths.is_python(file)}
    known = {name: node for file in files for name, node in functions(file, side.text(file)).items()}
    return {name: body(known[name]) if name in known else "" for name in wanted}


def renamed_cases(change: Change, before: Collection[str], after: Collection[str]) -> dict[str, str]:
    """The base's id for each case whose own changes from run to run, as with a UUID, an address or a path in it."""
    gone, arrived = [name for name in before if name not in after], [name for name in after if name not in before]
    edited = {file.after for file in change.files}

    def by_shape(name: str) -> str:
        file, mark, rest = name.partition("::")
        return file + mark + _VARYING.sub("*", rest)

    def by_function(name: str) -> str:
        """Anything can be random, but in a file that was edited a new id may be a new test."""
        return function_of(name) if paths.is_python(file_of(name)) and file_of(name) not in edited else name

    found: dict[str, str] = {}
    for key in (by_shape, by_function):
        old, new, taken = defaultdict(list), defaultdict(list), set(found.values())
        for name in (name for name in gone if name not in taken):
            old[key(name)].append(name)
        for name in (name for name in arrived if name not in found):
            new[key(name)].append(name)
        for group, names in new.items():
            found.update(zip(names, old[group], strict=True) if len(names) == len(old[group]) else ())
    return found
