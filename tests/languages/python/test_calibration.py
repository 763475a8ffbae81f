"""A tool that does not run here as CI runs it blocks only by what the base obeys."""

from importlib import metadata

import pytest

from loopdev.languages.python.checks import calibration, formatting, lint, typecheck
from tests.languages.python.test_ci_tools import ci, hooks, pinning
from tests.languages.python.test_project import environment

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


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "rule"),
    [("ruff check --select F401", "F401"), ("flake8 --select F401", "F401"), ("pylint -d all -e W0611 lib", "W0611")],
)
@pytest.mark.parametrize("breaches", [calibration.HABIT - 1, calibration.HABIT])
def test_a_rule_that_the_base_keeps_breaking_is_not_what_ci_enforces(change, linters, command, rule, breaches):
    old = {f"lib/old{number}.py": "import os\n" for number in range(breaches)}
    made = change({"lib/new.py": "import os\n"}, {**ci(command), **old, "lib/__init__.py": ""}, python=linters)
    found = [(each.rule, each.severity) for each in lint.check(made).findings if each.rule == rule]
    assert found == [(rule, "HIGH" if breaches < calibration.HABIT else "LOW")]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("hook", "settings", "expected"),
    [
        ({}, "", {"F401"}),
        ({}, "[flake8:local-plugins]\n", {"F401", "B007"}),
        ({"additional_dependencies": ["a"]}, "", {"F401", "B007"}),
        ({"language": "system"}, "", {"F401", "B007"}),
    ],
)
def test_a_hook_has_only_the_plugins_that_it_asks_for(change, tmp_path, hook, settings, expected):
    flake8 = environment(tmp_path / "env") / "bin/flake8"
    flake8.write_text(
        "#!/bin/sh\n[ ! -f a.py ] || printf 'a.py:1:1: F401 unused\\na.py:1:1: B007 of a plugin\\n'\n! [ -f a.py ]\n"
    )
    flake8.chmod(0o755)
    base = {**hooks({"id": "flake8", **hook}), "setup.cfg": settings}
    made = change({"a.py": "import wave\n"}, base, python=str(flake8.with_name("python")))
    assert blocking(lint.check(made)) == expected


@pytest.mark.slow
@pytest.mark.parametrize(("own", "path"), [("strict_equality = true", "src/shop/a.py"), ("Files: tools", "tools/a.py")])
def test_mypy_has_its_own_list_of_files_and_not_another_tools(change, own, path):
    base = {"setup.cfg": f"[bumpversion]\nfiles = a.py\n\n[mypy]\n{own}\n", path: ""}
    assert blocking(typecheck.check(change({path: "a: int = ''\n"}, base))) == {"assignment"}


@pytest.mark.slow
def test_a_type_checker_that_ci_leaves_out_and_that_fails_on_the_base_is_only_named(change):
    found = typecheck.check(change({"a.py": "a = 1\n"}, ci("pytest", settings='[tool.mypy]\nfiles = "gone"')))
    assert (found.findings, found.detail, "no CI runs it" in found.unchecked[0]) == ([], "", True)


@pytest.mark.slow
def test_a_type_checker_that_fails_by_cis_command_and_by_its_settings_is_named_once(change):
    found = typecheck.check(change({"a.py": "a = 1\n"}, ci("mypy", settings='[tool.mypy]\nfiles = "gone"')))
    assert ["no CI runs it" in each for each in found.unchecked] == [False]


@pytest.mark.slow
def test_mypy_on_the_tests_alone_finds_the_installed_package(change, repo, tmp_path):
    python = environment(tmp_path / "env") / "bin/python"
    (next(tmp_path.glob("env/lib/*/site-packages")) / "shop.pth").write_text(str(repo.root / "src"))
    base = {**ci("mypy tests/hints.py"), "tests/hints.py": "", "src/shop/fee.py": "FEE = 1\n"}
    made = change({"tests/hints.py": "from shop.fee import FEE\n\nname: str = FEE\n"}, base, python=str(python))
    assert [each.rule for each in typecheck.check(made).findings] == ["assignment"]


@pytest.mark.slow
@pytest.mark.parametrize(("old", "expected"), [("a = 1\n", {"unused-ignore"}), ("a = 1  # type: ignore\n", set())])
def test_an_idle_suppression_blocks_only_if_the_base_has_none(change, old, expected):
    made = change({"a.py": "b = 1  # type: ignore\n"}, {**ci("mypy --warn-unused-ignores a.py"), "a.py": old})
    assert blocking(typecheck.check(made)) == expected
