"""Python, as a language."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from loopdev.languages.interface import Language, TestFunction, Toolchain
from loopdev.languages.python import files
from loopdev.languages.python.syntax import behaviour, docstrings, doctests, edits, moves, outline, splice, views
from loopdev.languages.python.testing import functions, mutants, new_tests
from loopdev.settings import Settings
from loopdev.workspace.git import Git
from loopdev.workspace.source import Source


class Python(Language):
    name = "Python"
    fences = ("python", "py", "pyi", "python3")
    has_outlines = True
    finds_omissions = True
    members_hint = "Put a method under its `class` line."

    owns = staticmethod(files.is_python)
    is_test_module = staticmethod(files.is_test_module)
    is_test_code = staticmethod(files.is_test_code)
    is_tool_setting = staticmethod(files.is_tool_setting)

    find = staticmethod(outline.find)
    show = staticmethod(outline.show)
    imports = staticmethod(outline.imports)
    passages = staticmethod(views.passages)
    names_used = staticmethod(views.names_used)
    behaviours = staticmethod(behaviour.by_name)
    swallowed_errors = staticmethod(behaviour.swallowed_errors)

    unfolded = staticmethod(docstrings.restored)
    with_old_docstring = staticmethod(docstrings.kept)
    long_docstring = staticmethod(docstrings.long_one)
    without_placeholder = staticmethod(views.without_placeholder)
    opening = staticmethod(views.opening)

    merged = staticmethod(edits.merged)
    check_editable = staticmethod(outline.check_depth)
    check_edit = staticmethod(edits.check)

    following_move = staticmethod(moves.following)

    with_inline_tests_of = staticmethod(doctests.with_those_of)
    with_optional_imports = staticmethod(new_tests.with_optional_imports)
    mutants = staticmethod(mutants.of)

    def toolchains(self, repository: Git, settings: Settings, base: str, here: Path) -> Sequence[Toolchain]:
        from loopdev.languages.python.toolchain import PythonToolchain

        return [PythonToolchain.find(repository, settings, base, here)]

    def test_functions(self, path: str, text: str) -> Mapping[str, TestFunction]:
        has_doctests = ">>>" in text and not files.is_test_code(path)
        return {**functions.functions(path, text), **(doctests.by_id(path, text) if has_doctests else {})}

    def may_be_empty(self, path: str) -> bool:
        return path.rpartition("/")[2] == "__init__.py"

    def has_bodies(self, path: str) -> bool:
        return path.endswith(".py")

    def definitions(self, text: str) -> Sequence[outline.Definition]:
        return outline.definitions(text)

    def declares(self, line: str, name: str = "") -> bool:
        return bool(re.match(rf"\s*(?:async def|def|class) {re.escape(name)}\b", line))

    def skeleton(self, text: str, name: str = "") -> str:
        if name:
            return outline.signatures([each.node for each in outline.find(text, name)])
        return outline.skeleton(text, brief=True)

    def meaning(self, text: str, *, docstrings: bool = True) -> str:
        return outline.meaning(text) if docstrings else outline.without_docstrings(text)

    def comments(self, text: str) -> set[str]:
        return set(map(str.strip, re.findall(r"#(.*)", text)))

    def folded(self, text: str, but: str = "") -> str:
        return docstrings.folded(text, but)

    def without(self, source: Source, names: Sequence[str]) -> Source:
        outline.check_depth(source.text, "the result")
        return splice.remove(source, names)
