"""The test functions of a module."""

import ast
import re
from dataclasses import dataclass

from loopdev.languages.interface import TestFunction
from loopdev.languages.python.syntax import outline

_ASSERTING = re.compile(r"(?i)assert|raises|warns|fail|check|verify|expect")
_WARNING_FILTERS = ("simplefilter", "filterwarnings", "catch_warnings")
_FORBIDS_WARNINGS = re.compile(rf"(?:{'|'.join(_WARNING_FILTERS)})\((?:action=)?'error")


def functions(path: str, text: str) -> dict[str, TestFunction]:
    """The test functions that pytest's default rules would collect, by id."""
    every = outline.definitions(text)
    classes = set[str]()
    for name, node in ((d.name, d.node) for d in every if isinstance(d.node, ast.ClassDef)):
        # A project's own base class hides the TestCase that it derives from.
        bases = list(map(ast.unparse, node.bases))
        is_derived = any(base in classes or re.search(r"TestCase|Tests?(?:Base)?$", base) for base in bases)
        if node.name.startswith("Test") or is_derived or (bases and node.name.endswith(("Test", "Tests", "TestCase"))):
            classes.add(name)
    return {
        f"{path}::{d.name.replace('.', '::')}": PytestFunction(d.node)
        for d in every
        if isinstance(d.node, outline.Function)
        and d.node.name.startswith("test")
        and d.name.rpartition(".")[0] in ("", *classes)
        and not any("fixture" in ast.unparse(decorator) for decorator in d.node.decorator_list)
    }


@dataclass(frozen=True)
class PytestFunction:
    node: outline.Function

    @property
    def body(self) -> str:
        """All of a test but its name, its docstring and the `self` that a move into a class would add."""
        statements = self.node.body[1:] if outline.docstring(self.node) else self.node.body
        arguments = [argument.arg for argument in self.node.args.args if argument.arg != "self"]
        return "\n".join((*map(ast.unparse, self.node.decorator_list), *arguments, *map(ast.unparse, statements)))

    @property
    def asserts(self) -> bool:
        """Whether it can fail on a wrong result: an assertion that is not a constant, or a helper that makes one.

        A test that turns warnings into errors, and then calls something, asserts that there is none.
        """
        return (
            any(
                (isinstance(node, ast.Assert) and not isinstance(node.test, ast.Constant))
                or (isinstance(node, ast.Call) and _ASSERTING.search(ast.unparse(node.func)))
                for node in ast.walk(self.node)
            )
            or self._forbids_warnings
        )

    @property
    def _forbids_warnings(self) -> bool:
        calls = (node for part in self.node.body for node in ast.walk(part) if isinstance(node, ast.Call))
        has_a_subject = any(not ast.unparse(call.func).endswith(_WARNING_FILTERS) for call in calls)
        return has_a_subject and bool(_FORBIDS_WARNINGS.search(ast.unparse(self.node)))

    @property
    def calls(self) -> bool:
        return any(isinstance(node, ast.Call) for part in self.node.body for node in ast.walk(part))

    @property
    def expectations(self) -> list[str]:
        """Its shape, operators and values, without its names, or the dotted names that patches give as text."""
        nodes = (node for part in (*self.node.decorator_list, *self.node.body) for node in ast.walk(part))
        return sorted(
            re.sub(r"^'\w+(?:\.\w+)+'$", "name", repr(node.value))
            if isinstance(node, ast.Constant)
            else type(node).__name__
            for node in nodes
            if not isinstance(node, ast.Name | ast.Attribute | ast.Load)
        )
