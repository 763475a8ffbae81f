import pytest

from loopdev.editing import edits, reply
from loopdev.errors import Rejected
from loopdev.languages.intent import Intent
from loopdev.languages.python.syntax.docstrings import folded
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
    return edits.apply(Source(source), path, reply.answer(text), **unit).source.text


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
    assert (
        edited.source.to_bytes()
        == f'{head}\r\n\r\n\r\ndef b():\r\n\tif a():\r\n\t\treturn """é\r\n    kept"""\r\n'.encode("cp1252")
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
    new = edits.apply(Source(old), "m.py", text, definition="A.b", after="A.a").source.text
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
SHOWN = folded(LONG)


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
    assert ("cents" in SHOWN, "The price." in SHOWN, folded(LONG, but="price")) == (False, True, LONG)
    assert applied(text, LONG, folded_but="") == LONG.replace("return n", "return -n")


def test_what_stands_for_a_docstring_never_reaches_a_file():
    with pytest.raises(Rejected, match="stands for the docstring"):
        applied(fenced(SHOWN), "", folded_but="")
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


def swap(old, new):
    return f"<<<<<<< SEARCH\n{old}=======\n{new}>>>>>>> REPLACE\n"


SHIP = """\
@logged
@retry(times=3)
def ship(order, items):
    if not items:
        raise EmptyOrder(order.id)
    order.address = order.address.strip()
    audit.record("shipping", order)
    with order.lock:
        order.state = "sent"
    total = 0
    for item in items:
        total += item.weight
    return total * 2
"""
MENDED = SHIP.replace("* 2", "* 3")


@pytest.mark.parametrize(
    "part",
    [
        "    if not items:\n        raise EmptyOrder(order.id)\n",
        "    order.address = order.address.strip()\n",
        '    audit.record("shipping", order)\n',
        "    total = 0\n    for item in items:\n        total += item.weight\n",
    ],
    ids=["check", "assignment", "call", "loop"],
)
@pytest.mark.parametrize(
    "stand_in", ["", "# as above", "# Prüfung wie bisher", "...", "pass  # snip", "# idem\n    rate = 3"]
)
def test_code_that_is_left_out_is_missed_whatever_stands_in_its_place(part, stand_in):
    if "rate" in stand_in and "=" in part:
        part = part + SHIP.partition(part)[2].partition("    return")[0]
    with pytest.raises(Rejected, match=r"leaves out|stands in for"):
        applied(fenced(MENDED.replace(part, f"    {stand_in}\n" * bool(stand_in))), SHIP)


def test_an_increment_may_be_written_out_under_a_new_comment():
    before = "def count(stats, n):\n    stats['seen'] += n\n"
    after = "def count(stats, n):\n    # It may have been cleared.\n    stats['seen'] = 1\n"
    assert applied(fenced(after), before) == after


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("@logged\n", ""),
        ("@logged\n@retry(times=3)\n", "@cache\n"),
        ('    with order.lock:\n        order.state = "sent"\n', '    order.state = "sent"\n'),
    ],
)
def test_so_is_a_decorator_or_a_lock(old, new):
    with pytest.raises(Rejected, match="leaves out"):
        applied(fenced(MENDED.replace(old, new)), SHIP, intent=Intent("Keep logged as it is. Do not remove the lock."))


@pytest.mark.parametrize(
    ("old", "new", "intent"),
    [
        (
            "    total = 0\n    for item in items:\n        total += item.weight\n    return total",
            "    # By weight.\n    return sum(each.weight for each in items)",
            Intent(),
        ),
        ("    if not items:\n        raise EmptyOrder(order.id)\n", "    require_items(order, items)\n", Intent()),
        ("raise EmptyOrder(order.id)", "raise ValueError('there is nothing to send')", Intent()),
        ("times=3", "times=5", Intent()),
        ("@logged\n", "", Intent("Shipping should no longer be logged")),
        ("    if not items:\n        raise EmptyOrder(order.id)\n", "", Intent("Drop the check of an order's items")),
        (
            "    if not items:\n        raise EmptyOrder(order.id)\n",
            "",
            Intent("ship nothing", "E raise EmptyOrder(order.id)"),
        ),
        ('    audit.record("shipping", order)\n', "", Intent("Stop auditing shipments")),
        ('    audit.record("shipping", order)\n', "", Intent(original="def ship(order, items):\n    return 0\n")),
    ],
    ids=["rewritten", "helper", "other error", "arguments", "decorator", "check", "blamed", "call", "its own"],
)
def test_code_that_is_replaced_or_meant_to_go_is_not(old, new, intent):
    assert applied(fenced(MENDED.replace(old, new)), SHIP, intent=intent) == MENDED.replace(old, new)


def test_code_may_move_to_a_helper_or_be_deleted_in_so_many_words():
    line = '    audit.record("shipping", order)\n'
    assert f"def note(order):\n{line}" in applied(fenced(f"{SHIP.replace(line, '')}\n\ndef note(order):\n{line}"), SHIP)
    assert applied(swap(line, ""), SHIP) == SHIP.replace(line, "")
    with pytest.raises(Rejected, match="stands in for"):
        applied(swap(line, "    # as it was\n"), SHIP)


@pytest.mark.parametrize("comment", ["# ... and so on", "# rest of the function unchanged", "# existing code"])
def test_a_comment_that_was_there_is_no_omission(comment):
    old = SHIP.replace("    total = 0", f"    {comment}\n    total = 0")
    assert applied(fenced(old.replace("* 2", "* 3")), old) == old.replace("* 2", "* 3")


@pytest.mark.parametrize(
    ("path", "stand_in"),
    [("a.js", "// as before"), ("a.sql", "-- idem"), ("a.md", "*(the other steps)*"), ("a.md", "")],
)
def test_lines_of_any_other_file_are_missed_too(path, stand_in):
    old = "first step\nsecond move\nthird turn\nfourth hop\nfifth leap\nthe end\n"
    with pytest.raises(Rejected, match=r"leaves out|stands in for"):
        applied(f"```\n{old.replace('second move' + chr(10) + 'third turn', stand_in)}```", old, path)


SCRIPT = """\
import logging

logging.basicConfig(level=10)
RULES = []


def register(name, floor):
    RULES.append((name, floor))


register("card", 0)
register("cash", 1)
for name in ("a", "b"):
    register(name, 2)
warm(3)
"""


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("level=10", "level=20"),
        ('"cash", 1', '"cash", 5'),
        ('"card", 0', '"bank", 0'),
        ('"b")', '"b", "c")'),
        ("warm(3)", "warm(4)"),
    ],
)
def test_a_changed_statement_replaces_the_old_one(old, new):
    assert applied(fenced(SCRIPT.replace(old, new)), SCRIPT) == SCRIPT.replace(old, new)


def test_a_call_on_its_own_replaces_adds_or_is_asked_about():
    assert applied(fenced('register("cash", 5)\n'), SCRIPT) == SCRIPT.replace('"cash", 1', '"cash", 5')
    assert applied(fenced('register("bank", 5)\n'), SCRIPT).split() == [*SCRIPT.split(), 'register("bank",', "5)"]
    with pytest.raises(Rejected, match=r"may replace `warm\(3\)`"):
        applied(fenced("warm(4)\n"), SCRIPT)


@pytest.mark.parametrize("source", ["", "def f():\n    return 1\n"], ids=["new file", "old file"])
def test_a_main_block_is_kept_if_asked_for_and_else_named(source):
    code = 'def f():\n    return 2\n\n\nif __name__ == "__main__":\n    print(f())\n'
    assert applied(fenced(code), source, intent=Intent("python -m shapes shows it")) == code
    edit = edits.apply(Source(source), "shapes.py", fenced(code))
    assert (edit.source.text, "left out: `if __name__ == '__main__':`" in edit.remarks[0]) == (
        "def f():\n    return 2\n",
        True,
    )


def test_an_import_goes_above_its_use_and_takes_the_place_of_another_of_that_name():
    old = "import sys\nfrom os import sep, name\n\nLIMIT = 0\nsys.path.append('x')\n\nimport vendored\n\n\ndef f():\n    pass\n"
    new = applied(fenced("import math  # for inf\nfrom ntpath import sep\n\nLIMIT = math.inf\n"), old)
    assert new == old.replace("sep, name\n", "name\nimport math  # for inf\nfrom ntpath import sep\n").replace(
        "= 0", "= math.inf"
    )
    assert "import vendored\nimport other\n" in applied(fenced("import other\n\n\ndef f():\n    other.g()\n"), old)


COMMENTED = "# Licence.\n\nimport os  # noqa: F401\n\n\n# In cents.\ndef f():\n    # TODO: round\n    return 1  # type: ignore\n"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("  # noqa: F401", ""),
        ("    # TODO: round\n", ""),
        ("  # type: ignore", ""),
        ("# In cents.\n", ""),
        ("In cents", "In euro cents"),
    ],
)
def test_a_reply_may_change_only_a_comment(old, new):
    assert applied(fenced(COMMENTED.replace(old, new)), COMMENTED) == COMMENTED.replace(old, new)


def test_a_new_file_keeps_all_its_comments():
    assert applied(fenced(f"# m.py\n{COMMENTED}\n\n# The end.\n"), "", "m.py") == f"{COMMENTED}\n\n# The end.\n"


HISTORY = "History\n=======\n\nFirst.\n\nThanks\n=======\n\nAna.\n"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("History\n=======\n", "Changes\n=======\n"),
        ("Thanks\n=======\n\nAna.\n", "Ana helped.\n"),
        ("First.\n", "First.\n\nPlans\n=======\n\nMore.\n"),
        ("History\n", "Changes\n"),
    ],
)
def test_an_underline_is_no_divider(old, new):
    assert applied(swap(old, new), HISTORY, "a.rst") == HISTORY.replace(old, new)


@pytest.mark.parametrize(
    "text",
    [
        "<<<<<<< SEARCH\nFirst.\n=======\nSecond.\n",
        "First.\n=======\nSecond.\n>>>>>>> REPLACE\n",
        "<<<<<<< SEARCH\nFirst.\n>>>>>>> REPLACE\n",
        swap("First.\n", "The second one.\n=======\n"),
        swap("Ana.\n", "Bo.\n") + "<<<<<<< SEARCH\nFirst.\n=======\nSecond.\n",
        swap("History\n=======\n\nWrong.\n", "History\n=======\n\nRight.\n"),
    ],
    ids=range(6),
)
def test_a_malformed_block_changes_nothing(text):
    with pytest.raises(Rejected, match=r"Each block is|not in the file"):
        applied(text, HISTORY, "a.rst")


@pytest.mark.parametrize(
    ("search", "replacement"),
    [
        ("if a:\n    b()\n", "if a:\n    b()\n    if c:\n        d()\n"),
        (
            "        if a:\n            b()\n",
            "        if a:\n            b()\n            if c:\n                d()\n",
        ),
        ("if a:\n        b()\n", "if a:\n        b()\n        if c:\n            d()\n"),
    ],
    ids=["less", "more", "first line"],
)
@pytest.mark.parametrize("step", ["    ", "\t"])
def test_search_text_may_differ_in_indentation(search, replacement, step):
    old = "def f():\n    if a:\n        b()\n"
    new = old + "        if c:\n            d()\n"
    assert applied(swap(search, replacement), old.replace("    ", step)) == new.replace("    ", step)


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("a.json", '{"a": 1}\n', '{"a": 1,}\n'),
        ("a.toml", 'a = "b"\n', "a = b\n"),
        ("a.yml", "a: !Ref b\n", "a: [b\n"),
        ("a.xml", "<a>b</a>\n", "<a>b & c</a>\n"),
        ("a.ini", "[a]\n", "[a\n"),
        ("a.jsonl", '{"a": 1}\n', '{"a": 1}{}\n'),
    ],
)
def test_a_file_that_parsed_must_still_parse(path, old, new):
    with pytest.raises(Rejected, match="would be not valid"):
        applied(swap(old, new), old, path)
    assert applied(swap(new, new + new), new, path) == new + new  # a dialect, which we cannot judge


def test_an_edit_may_use_toml_1_1():
    old, new = "a = { b = 1 }\n", "a = {\n  b = 1,\n}\n"
    assert applied(swap(old, new), old, "Cargo.toml") == new


@pytest.mark.parametrize(
    "thinking", ["", "<think>So:\n```python\ndraft\n</think>\n", "Hm.\n```\ndraft\n```\n</think>\n"]
)
@pytest.mark.parametrize("edit", [fenced, lambda code: swap("A = 1\n", code)])
def test_the_end_of_thinking_inside_code_is_code(thinking, edit):
    code = 'A = """\n</think>\n"""  # ends at </think>\n'
    assert applied(thinking + edit(code), "A = 1\n") == code


@pytest.mark.parametrize("fence", ["```", "```markdown", "````md"])
@pytest.mark.parametrize("text", ["Do:\n\n```\na\n```\n", "```sh\na\n```\n\nOr:\n\n```\nb\n```\n\nDone.\n"])
def test_a_document_may_have_fences(fence, text):
    assert applied(f"Here:\n{fence}\n{text}{fence.rstrip('markdown')}\nEnjoy.", "", "a.md") == text
    with pytest.raises(Rejected, match="use a longer one"):
        applied(f"```markdown\n{text}", "", "a.md")


@pytest.mark.parametrize("edit", [fenced("B = 2\n"), swap("B = 1\n", "B = 2\n")])
def test_an_untouched_line_keeps_its_bytes(tmp_path, edit):
    old = b"# coding: cp932\r\n# \xfa\x4a \x87\x54 \x87\x90\nB = 1\r\nC = '\xee\xef'\r\n"
    (tmp_path / "m.py").write_bytes(old)
    assert edits.apply(Source.read(tmp_path / "m.py"), "m.py", edit).source.to_bytes() == old.replace(
        b"B = 1", b"B = 2"
    )


def test_utf8_is_not_written_into_a_file_of_another_encoding(tmp_path):
    (tmp_path / "a.txt").write_bytes("café\ntea\n".encode("cp1252"))
    with pytest.raises(Rejected, match="not in UTF-8"):
        edits.apply(Source.read(tmp_path / "a.txt"), "a.txt", swap("tea\n", "thé\n"))


def test_a_whole_file_that_lacks_a_statement_is_told_that_it_stays():
    edit = edits.apply(Source(SCRIPT), "m.py", fenced(SCRIPT.replace("warm(3)\n", "").replace("=10", "=20")))
    assert (edit.source.text, edit.remarks[0].endswith("leaving it out: `warm(3)`.")) == (
        SCRIPT.replace("=10", "=20"),
        True,
    )


def test_the_condition_of_a_block_of_imports_can_change():
    old = "import sys\n\nif sys.version_info > (3, 9):\n    import zoneinfo\n\nA = 1\n"
    assert applied(fenced(old.replace("9", "10")), old) == old.replace("9", "10")


def test_so_does_an_import_on_its_own_for_code_that_is_there():
    old = "import sys\n\nLIMIT = math.inf\n\nimport vendored\n"
    assert applied(fenced("import math\n"), old) == old.replace("sys\n", "sys\nimport math\n")


def test_a_repair_that_only_repeats_the_code_deletes_no_comment_but_one_that_is_blamed():
    bare = fenced("def f():\n    return 1\n")
    assert applied(bare, COMMENTED, intent=Intent(failures="assert 1 == 2", must_change=False)) == COMMENTED
    blamed = Intent(failures='Unused "type: ignore" comment', must_change=False)
    assert applied(
        fenced("def f():\n    # TODO: round\n    return 1\n"), COMMENTED, intent=blamed
    ) == COMMENTED.replace("  # type: ignore", "")
