"""Trying new tests on code that lacks what they are about."""

import ast
import re
from collections.abc import Collection

from loopdev.languages.python.syntax import outline
from loopdev.workspace.source import Source

_MISSING = re.compile(
    r"(?m)^E\s+(?:NameError: name|ImportError: cannot import name|ModuleNotFoundError: No module named|"
    r"AttributeError: .* has no attribute) '(?P<name>[\w.]+)'"
)


def missing_name(failure: str) -> str:
    return missing["name"] if (missing := _MISSING.search(failure)) else ""


def is_own_mistake(failure: str, planned: Collection[str]) -> bool:
    """A name that the plan will not create, or a fixture that does not exist."""
    missing = _MISSING.search(failure)
    # The bug to be fixed may itself be a missing attribute, met inside the project's code.
    frames = re.findall(r"(?m)^(\S+\.py):\d+: in ", failure)
    unplanned = missing and missing["name"].rpartition(".")[2] not in planned and len(set(frames)) <= 1
    return bool(unplanned or re.search(r"(?m)^E\s+fixture '\w+' not found", failure))


def with_optional_imports(source: Source, planned: set[str]) -> Source:
    """The file with each import of a planned name allowed to fail, so that the tests which do not use it still run."""
    lines = source.lines
    for node in reversed(outline.parse_or_empty(source.text).body):
        if isinstance(node, ast.Import | ast.ImportFrom) and getattr(node, "module", "") != "__future__":
            singles = [type(node)(**{**vars(node), "names": [alias]}) for alias in node.names]
            guarded = [
                _optional(single) if single.names[0].name.rpartition(".")[2] in planned else f"{ast.unparse(single)}\n"
                for single in singles
            ]
            lines[node.lineno - 1 : node.end_lineno] = guarded
            planned |= {alias.asname for alias in node.names if alias.asname and alias.name in planned}
    return source.with_text("".join(lines))


def _optional(node: ast.Import | ast.ImportFrom) -> str:
    """An error from inside the imported module is not the lack of a planned name, and is still raised."""
    return f"try:\n {ast.unparse(node)}\nexcept ImportError as _error:\n if _error.__traceback__.tb_next:\n  raise\n"
