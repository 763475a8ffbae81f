"""A tool that does not run here as CI runs it blocks only by what the base obeys."""

from importlib import metadata

import pytest

from loopdev.languages.python.checks import formatting, lint, typecheck
from tests.languages.python.test_ci_tools import ci, pinning

RULES = '[tool.ruff.lint]\nselect = ["F", "T20"]'


def blocking(found):
    return {each.rule for each in found.findings if each.severity.blocks}


@pytest.mark.parametrize(
    ("project", "debt", "expected"),
    [
        (ci("pytest", settings=RULES), "src/shop/old.py", {"F821"}),
        (ci("pytest", settings=RULES), "tools/old.py", {"F821", "F401", "T201"}),
        (ci("ruff check .", settings=RULES), "src/shop/old.py", {"F821", "F401", "T201"}),
        ({"ruff.toml": 'lint.select = ["F", "T20"]'}, "src/shop/old.py", {"F821", "F401", "T201"}),
        (pinning("0.4.1", "ruff", RULES), "tools/old.py", {"F821", "F401"}),
        (
            pinning("0.4.1", "ruff", f"[tool.ruff]\nexclude = ['tools']\n{RULES}"),
            "tools/old.py",
            {"F821", "F401", "T201"},
        ),
        (pinning(metadata.version("ruff"), "ruff", RULES), "tools/old.py", {"F821", "F401", "T201"}),
    ],
    ids=["not run", "perhaps run on src", "run", "no CI", "another version", "excluded", "that version"],
)
def test_ruff(change, project, debt, expected):
    made = change({"src/shop/new.py": "import os\n\nprint(nothing)\n"}, {**project, debt: "print(nothing)\n"})
    assert blocking(lint.check(made)) == expected


@pytest.mark.slow
@pytest.mark.parametrize("project", [ci("pytest", settings="[tool.black]"), pinning("21.9b0", "black", "")])
@pytest.mark.parametrize(("neighbour", "severity"), [("a = 1\n", "HIGH"), ("def (\n", "HIGH"), ("a=1\n", "LOW")])
def test_black(change, project, neighbour, severity):
    others = {f"docs/{number}.py": "a = 1\n" for number in range(formatting.NEIGHBOURS)}
    made = change({"lib/new.py": "b=2\n"}, {**project, **others, "lib/old.py": neighbour})
    assert [(each.path, each.severity) for each in formatting.check(made).findings] == [("lib/new.py", severity)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("project", "expected"),
    [
        (ci("pytest", settings="[tool.mypy]\npretty = true"), set()),
        (pinning("1.0.0", "mypy", ""), {"operator"}),
        (pinning(metadata.version("mypy"), "mypy", ""), {"operator", "assignment"}),
    ],
)
def test_mypy(change, project, expected):
    made = change({"src/shop/new.py": "a: int = ''\n1 + ''\n"}, {**project, "src/shop/old.py": "a: int = ''\n"})
    assert blocking(typecheck.check(made)) == expected
