import pytest

from loopdev.errors import Rejected
from loopdev.workspace import edits, reply
from loopdev.workspace.docstrings import Folding
from loopdev.workspace.source import Source
from tests.support.script import fenced

MODULE = '''\
"""Shapes."""

import math
from typing import overload

UNIT = 1


@register
class Box(Shape):
    """A box."""

    sides = 4

    @property
    def width(self):
        return self._width

    @width.setter
    def width(self, value):
        self._width = value

    def area(self):
        """The area."""
        return 0  # for now


@overload
def scale(x: int) -> int: ...
@overload
def scale(x: str) -> str: ...
def scale(x):
    return x


if __name__ == "__main__":
    scale(1)
'''


def applied(text, source=MODULE, path="shapes.py", **unit):
    return edits.apply(Source(source), path, reply.answer(text), **unit).text


@pytest.mark.parametrize(
    "code",
    [
        "class Box:\n    def area(self):\n        return 5\n",
        "class Box(Shape):\n    ...\n    # ... rest of the class unchanged\n    def area(self):\n        return 5\n",
        "def area(self):\n  return 5\n",
        "    def area(self):\n        return 5\n",
        "import math\nclass Box:\n\tdef area(self):\n\t\treturn 5\ndef scale(x): ...\n",
        MODULE.replace("0  # for now", "5"),
    ],
    ids=["in its class", "with a placeholder", "bare", "indented", "tabs and a stub", "whole file"],
)
def test_a_method_is_replaced_and_nothing_else_moves(code):
    assert applied(fenced(code), definition="Box.area") == MODULE.replace("0  # for now", "5")


@pytest.mark.parametrize(
    ("code", "old", "new"),
    [
        ("def scale(x):\n    return 2 * x\n", "    return x\n", "    return 2 * x\n"),
        ("class Box:\n    @width.setter\n    def width(self, value):\n        self._width = 1\n", "= value", "= 1"),
        ("UNIT = 2\n", "UNIT = 1", "UNIT = 2"),
        ("import os, math\nLIMIT = 9\n", "overload\n\nUNIT = 1\n", "overload\nimport os\n\nUNIT = 1\n\n\nLIMIT = 9\n"),
        (
            "from __future__ import annotations\n",
            '"""Shapes."""\n',
            '"""Shapes."""\nfrom __future__ import annotations\n',
        ),
        ("# Why.\ndef new():\n    pass\n", "\n\nif __name__", "\n\n# Why.\ndef new():\n    pass\n\n\nif __name__"),
        (
            "class Box:\n    def new(self):\n        pass\n",
            "for now\n",
            "for now\n\n    def new(self):\n        pass\n",
        ),
        ("class Box(Shape, Sized):\n    pass\n", "Box(Shape)", "Box(Shape, Sized)"),
        (
            "@overload\ndef scale(x: bytes) -> bytes: ...\n",
            "int) -> int: ...\n@overload\ndef scale(x: str) -> str",
            "bytes) -> bytes",
        ),
    ],
    ids=["past overloads", "setter", "constant", "import", "future", "function", "method", "bases", "overloads"],
)
def test_merged_by_name(code, old, new):
    assert applied(fenced(code)) == MODULE.replace(old, new)


@pytest.mark.parametrize(
    "text",
    [
        "Sure! Here it is:\n{right}\nCall it so:\n```python\n>>> f()\n2\n```\nOutput:\n```\n2\n```",
        "<think>Perhaps\n{draft}\nno.</think>\n{right}",
        "Perhaps\n{draft}\nno.\n</think>\n\n{right}",
        "Perhaps\n{draft}\nno.</think>{right}",
        "It was\n{draft}\nand should be\n{right}",
        "{right}\nTest it:\n```python\nimport pytest\nfrom m import f\n\ndef test_f():\n    assert f() == 2\n```",
        "```python\ndef f():\n    return 2\n\n# Example\nresult = f()\nprint(result)\nassert f() == 2\n```",
        "1. Write:\n   ```py\n   def f():\n       return 2\n   ```",
        "def f():\n    return 2\n",
    ],
    ids=range(9),
)
@pytest.mark.parametrize("source", ["", "def f():\n    return 1\n"], ids=["new file", "old file"])
def test_chatter_thinking_and_demonstrations_never_reach_the_file(text, source):
    text = text.format(right=fenced("def f():\n    return 2\n"), draft=fenced("def f():\n    return 'draft'\n"))
    assert applied(text, source, "m.py", definition="f") == "def f():\n    return 2\n"


def test_a_fence_or_a_tag_inside_the_code_is_code():
    code = 'def f():\n    return """\n```\n""" + "</think>"\n'
    assert applied(fenced(code), "", "m.py") == code


def test_new_code_takes_the_files_encoding_indentation_and_line_ends(tmp_path):
    head = "# coding: cp1252\r\n# café\x0c\r\ndef a():\r\n\treturn 1"
    (tmp_path / "m.py").write_bytes(head.encode("cp1252"))
    code = 'def b():\n    if a():\n        return """é\n    kept"""\n'
    edited = edits.apply(Source.read(tmp_path / "m.py"), "m.py", fenced(code))
    assert edited.to_bytes() == f'{head}\r\n\r\n\r\ndef b():\r\n\tif a():\r\n\t\treturn """é\r\n    kept"""\r\n'.encode(
        "cp1252"
    )


def test_a_unit_says_where_a_new_definition_goes():
    new = "    def new(self):\n        pass\n"
    assert applied(fenced(new), definition="Box.new", after="width") == MODULE.replace("= value\n", f"= value\n\n{new}")


def test_blocks_under_the_same_condition_are_not_confused():
    source = "if FAST:\n    import a\n\nif FAST:\n    TABLE[1] = 1\n\nif FAST:\n    TABLE[2] = 2\n"
    assert applied(fenced(source.replace("import a", "import a\n    import b")), source) == source.replace(
        "a\n", "a\n    import b\n"
    )
    with pytest.raises(Rejected, match="2 times"):
        applied(fenced("if FAST:\n    TABLE[2] = 3\n"), source)


def test_a_files_first_imports_stand_apart():
    assert (
        applied(fenced("import a\nimport b\n"), "def f():\n    pass\n")
        == "import a\nimport b\n\n\ndef f():\n    pass\n"
    )


def test_only_a_unit_can_order_a_removal():
    cut = "<<<<<<< SEARCH\n    def area(self):\n=======\n    def size(self):\n>>>>>>> REPLACE"
    with pytest.raises(Rejected, match=r"removes Box\.area"):
        applied(cut)
    assert "scale(x" not in applied(fenced("UNIT = 2\n"), remove=["scale"])


def test_search_and_replace_edits_any_file():
    block = "```\n<<<<<<< SEARCH\nUnreleased\n=======\nUnreleased\n\n- New.\n>>>>>>> REPLACE\n```"
    assert applied(block, "# Log\r\nUnreleased  \r\nold", "CHANGES.md") == "# Log\r\nUnreleased\r\n\r\n- New.\r\nold"


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("I cannot do that.", "no fenced block"),
        ("```python\ndef scale(x):\n    return", "never closed"),
        (fenced("def scale(x)\n    return 1\n"), "not valid Python"),
        (fenced("def scale(x):\n    x += 1\n    # ... rest of the function unchanged\n    return x\n"), "in full"),
        (fenced("UNIT = '[loopdev:redacted]'\n"), "hides a secret"),
        ("<<<<<<< SEARCH\n@overload\n=======\n>>>>>>> REPLACE", "matches 2 places"),
        ("<<<<<<< SEARCH\nabsent\n=======\n>>>>>>> REPLACE", "not in the file"),
        (fenced("UNIT = " + "(" * 5000 + ")" * 5000 + "\n"), "no fenced block"),
    ],
    ids=range(8),
)
def test_a_reply_that_cannot_be_applied_says_why(text, reason):
    with pytest.raises(Rejected, match=reason):
        applied(text)


def test_a_new_definition_goes_below_the_comments_that_end_its_neighbour():
    old = "class A:\n    def a(self):\n        return 1\n        # or 2\n\n    # About z.\n    z = 3\n"
    text = "```python\nclass A:\n    def b(self):\n        return 2\n```"
    new = edits.apply(Source(old), "m.py", text, definition="A.b", after="A.a").text
    assert new == old.replace("    # About", "    def b(self):\n        return 2\n\n    # About")


NESTED = """\
def retry(times):
    def wrap(call):
        return call

    return wrap


class Job:
    def run(self):
        def step():
            return 1

        return step()
"""


@pytest.mark.parametrize(
    ("definition", "code", "old", "new"),
    [
        ("retry.wrap", "def wrap(call):\n    return 2\n", "return call", "return 2"),
        ("wrap", "def wrap(call):\n    return 2\n", "return call", "return 2"),
        ("retry", "def wrap(call):\n  return 2\n", "return call", "return 2"),
        ("retry.wrap", "def retry(times):\n    def wrap(call):\n        return 2\n", "return call", "return 2"),
        ("retry.wrap", NESTED.replace("return call", "return 2"), "return call", "return 2"),
        ("Job.run.step", "def step():\n    return 2\n", "return 1", "return 2"),
        (
            "Job.run.step",
            "class Job:\n    def run(self):\n        def step():\n            return 2\n",
            "return 1",
            "return 2",
        ),
        (
            "retry.wait",
            "def wait():\n    pass\n",
            "    return wrap",
            "    def wait():\n        pass\n\n    return wrap",
        ),
    ],
)
def test_a_function_inside_a_function(definition, code, old, new):
    assert applied(fenced(code), NESTED, definition=definition) == NESTED.replace(old, new)


def test_a_stub_file_keeps_its_layout():
    stub = "class Box:\n    def area(self) -> int: ...\n    def name(self) -> str: ...\n\ndef make() -> Box: ...\n"
    code = "class Box:\n    def area(self, scale: int) -> float: ...\n    def grow(self) -> None: ...\n"
    new = "def area(self, scale: int) -> float: ...\n    def grow(self) -> None: ..."
    assert applied(fenced(code), stub, "box.pyi") == stub.replace("def area(self) -> int: ...", new)


LONG = 'def price(n):\r\n\tr"""The "price".\r\n\r\n' + "\tIt is \\d in cents.\r\n" * 50 + '\t"""\r\n\treturn n\r\n'
SHOWN = Folding().folded(LONG)


@pytest.mark.parametrize(
    "text",
    [
        fenced(SHOWN.replace("return n", "return -n")),
        fenced("def price(n):\n    return -n\n"),
        fenced('def price(n):\n    """In my own words."""\n    return -n\n'),
        f"<<<<<<< SEARCH\n{SHOWN}=======\n{SHOWN.replace('return n', 'return -n')}>>>>>>> REPLACE\n",
        f"<<<<<<< SEARCH\n{SHOWN}=======\ndef price(n):\n\treturn -n\n>>>>>>> REPLACE\n",
    ],
)
def test_a_long_docstring_is_not_shown_and_keeps_its_bytes(text):
    assert ("cents" in SHOWN, "The price." in SHOWN, Folding(but="price").folded(LONG)) == (False, True, LONG)
    assert applied(text, LONG, folding=Folding()) == LONG.replace("return n", "return -n")


def test_what_stands_for_a_docstring_never_reaches_a_file():
    with pytest.raises(Rejected, match="stands for the docstring"):
        applied(fenced(SHOWN), "", folding=Folding())
    with pytest.raises(Rejected, match="stands for the docstring"):
        applied(fenced(SHOWN), "")


@pytest.mark.parametrize(
    "text",
    [
        fenced("def scale(x):\n    # ... rest of the function unchanged\n    return 2\n"),
        "<<<<<<< SEARCH\n    return x\n=======\n    # ... existing code ...\n    return 2\n>>>>>>> REPLACE\n",
        "<<<<<<< SEARCH\n    return x\n=======\n    return 2\n[...]\n>>>>>>> REPLACE\n",
    ],
)
def test_nor_does_what_stands_for_code(text):
    with pytest.raises(Rejected, match="stands in for"):
        applied(text)
    with pytest.raises(Rejected, match="stands in for"):
        applied(fenced("a();\nb();\nc();\n// ... rest of the file unchanged\n"), "a();\nb();\nc();\nd();\n", "a.js")


UNEVEN = """\
def f(a):
    try:
        pass
    except OSError:
      match a:
        case 1:
            pass
"""


def test_uneven_indentation_never_changes_what_a_reply_means():
    uneven = "def f(a):\n        if a:\n            a = 1\n        return a\n"
    assert applied(fenced(uneven), "def f(a):\n  pass\n") == "def f(a):\n    if a:\n      a = 1\n    return a\n"
    with pytest.raises(Rejected, match="uneven"):  # two of its columns would become one
        applied(fenced(UNEVEN), "def f(a):\n  pass\n")
