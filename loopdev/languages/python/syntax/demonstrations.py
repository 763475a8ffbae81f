"""The prints, asserts and tests that small models add to show their code at work."""

import ast
import re

from loopdev.languages.intent import Intent
from loopdev.languages.python.files import is_test_code
from loopdev.languages.python.syntax import outline


def without(body: list[ast.stmt], path: str, text: str, intent: Intent) -> list[ast.stmt]:
    """A reply's statements, but for those that are no part of the file at `path`, which now holds `text`."""
    existing, old = {each.name for each in outline.definitions(text)}, outline.parse_or_empty(text).body
    own_module, headers = path.removesuffix(".py").replace("/", "."), set(map(outline.first_line, old))
    defined = {outline.bound_name(node) for node in body}
    is_script = intent.wants_a_script or path.endswith("__main__.py") or any(map(_is_print, old))
    keeps_asserts = re.search(r"(?i)\bassert", intent.request) or any(isinstance(node, ast.Assert) for node in old)

    def demonstrates(node: ast.stmt) -> bool:
        match node:
            case ast.Assert():
                return not keeps_asserts
            case ast.FunctionDef(name=name) if name.startswith("test_"):
                return name not in existing and name not in intent.request and not is_test_code(path)
            case ast.ImportFrom(module=str(module), level=0):
                return f".{own_module}".endswith(f".{module}") and all(a.name in defined | existing for a in node.names)
            case ast.If() | ast.For() | ast.Try() | ast.With():
                runs_main = outline.is_main_guard(node) and ("main" in defined or is_script)
                return any(map(demonstrates, node.body)) and outline.first_line(node) not in headers and not runs_main
        return _is_print(node) and not is_script

    dropped = list(filter(demonstrates, body))
    kept = [node for node in body if node not in dropped]
    for node in reversed(kept.copy()):
        name = outline.bound_name(node)
        sample = isinstance(node, ast.Assign) and name and name.islower() and name not in existing
        others = (each for each in kept if each is not node)
        if sample and name in outline.names_in(*dropped) and name not in outline.names_in(*others):
            kept.remove(node)
            dropped.append(node)
    if not is_test_code(path) and "pytest" not in outline.names_in(*kept):
        return [node for node in kept if ast.unparse(node) != "import pytest"]
    return kept


def _is_print(node: ast.stmt) -> bool:
    match node:
        case ast.Expr(value=ast.Call(func=ast.Name(id="print"))):
            return True
    return False
