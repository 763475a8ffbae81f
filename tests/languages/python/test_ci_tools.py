"""The formatter, the linter and the type checker are those that the project's CI runs."""

import json
import zipfile
from importlib import metadata
from pathlib import Path

import pytest

from loopdev.languages.project import Project
from loopdev.languages.python.checks import ci_tools, formatting, lint, pinned, ruff_rules, tools, typecheck
from loopdev.languages.python.checks.autofix import Autofix
from loopdev.settings import Settings
from loopdev.workspace.git import Git
from loopdev.workspace.source import Source
from tests.support.repo import PYPROJECT, RIGHT

WORKFLOW = ".github/workflows/ci.yml"
# black leaves this as it is, and ruff joins the strings.
ONLY_BLACKS = 'NAME = "a" "b"\n'


def ci(*lines, settings=""):
    steps = [{"run": line} for line in lines]
    return {
        WORKFLOW: json.dumps({"on": "pull_request", "jobs": {"a": {"steps": steps}}}),
        "pyproject.toml": f"{PYPROJECT}\n{settings}\n",
    }


def hooks(*listed):
    return {".pre-commit-config.yaml": json.dumps({"repos": [{"repo": "x", "rev": "v0.4.1", "hooks": listed}]})}


def summary(found):
    return [(finding.path, finding.rule, finding.severity) for finding in found.findings]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("black -l 79 --check --diff src tests", [("black", ("-l", "79"), ("src", "tests"), True)]),
        ("black --diff .", [("black", (), (".",), False)]),
        ("black . && git diff --exit-code", [("black", (), (".",), True)]),
        (
            "ruff --output-format github --exclude src --preview tests",
            [("ruff check", ("--exclude", "src", "--preview"), ("tests",), True)],
        ),
        (
            "mypy -p src --strict --install-types --junit-xml out.xml --python-version $V",
            [("mypy", ("-p", "src", "--strict"), (), True)],
        ),
        (
            "flake8 . --count --select=E9; flake8 . --exit-zero; black --version",
            [("flake8", ("--select=E9",), (".",), True)],
        ),
    ],
)
def test_a_command_keeps_what_decides_its_findings(repo, line, expected):
    repo.write(ci(line))
    assert [(use.tool, use.options, use.paths, use.blocks) for use in ci_tools.uses(repo.root, "")] == expected


def test_another_projects_command_is_not_this_ones(repo):
    repo.write(ci("cd tests && mypy .", "pylint src", "flake8"))
    assert [use.tool for use in ci_tools.uses(repo.root, "src/")] == ["pylint", "flake8"]


@pytest.mark.slow
def test_a_change_that_cis_black_would_fail_is_not_ready_though_black_has_no_settings(check):
    ran = check({"src/shop/discount.py": RIGHT + "x=1\n", WORKFLOW: "on: push\n"}, base=ci("black --check ."))
    assert (ran.code, [f["rule"] for f in ran.json["findings"] if f["severity"] == "HIGH"]) == (1, ["black"])


@pytest.mark.slow
def test_leftover_settings_for_black_do_not_count_where_ci_runs_ruff_format(change):
    base = ci("ruff format --check .", settings="[tool.black]\nline-length = 20") | hooks({"id": "black"})
    found = formatting.check(change({"a.py": "numbers = [1, 2, 3, 4, 5, 6]\n", "b.py": ONLY_BLACKS}, base))
    assert (summary(found), found.detail) == ([("b.py", "ruff", "HIGH")], "ruff")


@pytest.mark.slow
def test_black_has_cis_options_paths_and_exclusions(change):
    base = ci("black -S --check src", settings="[tool.black]\nextend-exclude = '/generated/'") | {"src/old.py": "x=1\n"}
    files = {
        "src/a.py": "x = 'a'\n",
        "docs/a.py": "x=1\n",
        "src/generated/a.py": "x=1\n",
        "src/old.py": "x=1\ny = 2\nz=3\n",
    }
    assert summary(formatting.check(change(files, base))) == [("src/old.py", "black", "HIGH")]


@pytest.mark.slow
def test_ruff_has_cis_rules_and_leaves_other_files_alone(change):
    base = ci("ruff check --select T201 src") | hooks({"id": "ruff", "files": "^tools/"})
    code = "import os\n\n\ndef f(a=[]):\n    print(a)\n"
    found = lint.check(change({"src/a.py": code, "tools/a.py": code, "docs/a.py": code + "nothing\n"}, base))
    # The hook's version had no B006 among its default rules.
    assert summary(found) == [
        ("docs/a.py", "F821", "HIGH"),
        ("src/a.py", "T201", "HIGH"),
        ("tools/a.py", "F401", "HIGH"),
    ]
    assert "not the version 0.4.1 that CI pins" in found.detail


@pytest.mark.slow
def test_cis_arguments_cannot_write_outside_the_sandbox(repo, tmp_path):
    repo.commit(ci("ruff check ."))
    project = Project.find(Git(repo.root), Settings())
    (use,) = ci_tools.uses(repo.root, "")
    tools.run(
        "ruff",
        ["check", "--no-cache", f"--output-file={tmp_path}/out", "--isolated", "--select=F", "-"],
        repo.root,
        project,
        b"",
        use,
    )
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_mypy_has_cis_options_and_needs_no_settings(change):
    base = ci("mypy --disallow-untyped-defs -p shop") | {"src/shop/__init__.py": ""}
    files = {
        "src/shop/a.py": "def f(a): ...\n",
        "tools/a.py": "a: int = ''\n",
        "mypy.ini": "[mypy]\nignore_errors = True\n",
    }
    assert summary(typecheck.check(change(files, base))) == [("src/shop/a.py", "no-untyped-def", "HIGH")]


@pytest.mark.slow
def test_flake8_pylint_and_isort_find_only_what_is_new_where_ci_looks(change, linters):
    base = ci(
        "flake8",
        "pylint --disable=all --enable=W0102 shop",
        "isort --check-only src",
        settings="[tool.ruff.lint]\nselect = ['T']",
    )
    base |= {".flake8": "[flake8]\nexclude = docs,tests\n", "src/shop/old.py": "import sys\nimport os\n"}
    files = {
        ".flake8": "[flake8]\nignore = F401\n",
        "docs/a.py": "import sys\nimport os\n",
        "src/shop/old.py": "import sys\nimport os\n\nprint(1)\n",
        "src/shop/new.py": "import sys\nimport os\n\n\ndef f(a=[]):\n    return a, sys\n",
    }
    changed = change(files, base, python=linters)
    found = lint.check(changed)
    assert found.unchecked == ()
    assert summary(found) == [("src/shop/new.py", "F401", "HIGH"), ("src/shop/new.py", "W0102", "HIGH")]
    assert summary(formatting.check(changed)) == [("src/shop/new.py", "isort", "HIGH")]


@pytest.mark.slow
def test_a_tool_that_cannot_run_here_is_named_and_the_change_can_be_ready(check, repo, tmp_path):
    ran = check({}, base=ci("pydocstyle src", "black --no-such-option --check .", "ty check"))
    checks = [(each["name"], each["state"], each["detail"]) for each in ran.json["checks"]]
    missing = f"{WORKFLOW} runs pydocstyle, which is not installed"
    assert (ran.code, [detail[:70] for name, _, detail in checks if name == "not checked"]) == (
        0,
        [
            missing,
            f"{WORKFLOW} runs ty, whose report loopdev cannot read",
            f"{WORKFLOW} runs black, which fails here even on the base"[:70],
        ],
    )
    assert {state for name, state, _ in checks if name in ("types", "format")} == {"not_applicable"}
    assert tools.faults(repo.root, "", tmp_path)[0] == (
        False,
        missing,
        f"uv pip install --python {tmp_path}/python pydocstyle",
    )


@pytest.mark.slow
def test_autofix_uses_the_same_tools(repo, linters):
    repo.commit(ci("black -S --check src", "isort -c src", settings="[tool.ruff]\nformat = {}\nlint.select = ['F']"))
    project = Project.find(Git(repo.root), Settings(python=linters))
    code = Source("import sys\nimport os\nx=os,sys,'a'\n")
    assert (
        Autofix("src/a.py", repo.root, project).fixed(Source(""), code)
        == b"import os\nimport sys\n\nx = os, sys, 'a'\n"
    )
    assert Autofix("docs/a.py", repo.root, project).fixed(Source(""), code) == code.to_bytes()


@pytest.mark.parametrize(
    ("lines", "settings", "rules"),
    [
        ((), "line-length = 120", {"F401", "E741"}),
        ((), 'lint = {ignore = ["E741"], extend-select = ["UP006"]}', {"F401", "UP006"}),
        ((), 'lint = {select = ["UP006"]}', {"UP006"}),
        (("ruff check .",), "line-length = 120", {"F401", "UP006"}),
    ],
)
def test_ruffs_wide_defaults_hold_only_where_the_project_has_met_them(change, lines, settings, rules):
    code = "import os\nfrom typing import List\n\n\ndef first(l: List[int]):\n    return l[0]\n"
    base = ci(*lines, settings=f'[tool.ruff]\ntarget-version = "py311"\n{settings}')
    found = {each.rule for each in lint.check(change({"src/shop/first.py": code}, base)).findings}
    assert found & {"F401", "E741", "UP006"} == rules


@pytest.mark.parametrize(
    ("check", "command", "settings"),
    [
        (lint, "ruff check .", '[tool.ruff]\ntarget-version = "py3{}"'),
        (lint, "ruff check .", 'requires-python = ">=3.{}"\n[tool.ruff]\nline-length = 99'),
        pytest.param(typecheck, "mypy a.py", '[tool.mypy]\npython_version = "3.{}"', marks=pytest.mark.slow),
    ],
)
@pytest.mark.parametrize("minor", [10, 11])
def test_a_change_may_drop_an_old_python(change, check, command, settings, minor):
    def project(oldest, code):
        return {**ci(command), "pyproject.toml": f'[project]\nname = "a"\n{settings.format(oldest)}\n', "a.py": code}

    made = change(project(minor, "GROUP = ExceptionGroup\n"), project(10, "GROUP = Exception\n"))
    assert any(each.severity.blocks for each in check.check(made).findings) == (minor == 10)


@pytest.mark.parametrize(
    ("check", "command", "code", "settings", "values"),
    [
        (
            lint,
            "ruff check .",
            "import os  # noqa: F401\n",
            '[tool.ruff.lint]\nselect = ["RUF100", "{}"]',
            ("E", "F", "W"),
        ),
        pytest.param(
            *(
                typecheck,
                "mypy a.py",
                "def f(a): ...  # type: ignore\n",
                "[tool.mypy]\nwarn_unused_ignores = true\n{} = true",
            ),
            ("pretty", "disallow_untyped_defs", "strict_equality"),
            marks=pytest.mark.slow,
        ),
    ],
)
@pytest.mark.parametrize("is_needed", [True, False])
def test_a_suppression_may_be_for_a_rule_that_the_change_switches_on(
    change, check, command, code, settings, values, is_needed
):
    old, needing_it, other = (ci(command, settings=settings.format(each)) for each in values)
    made = change({**(needing_it if is_needed else other), "a.py": code}, {**old, "a.py": ""})
    blocking = [each.rule for each in check.check(made).findings if each.severity.blocks]
    assert blocking == ([] if is_needed else ["RUF100" if check is lint else "unused-ignore"])


def test_a_change_may_require_a_python_that_is_older_than_ruff_knows(change):
    project = {**ci("ruff check ."), "pyproject.toml": '[project]\nname = "a"\n'}
    files = {"pyproject.toml": '[project]\nname = "a"\nrequires-python = ">=3.6"\n', "a.py": "import os\n"}
    assert summary(lint.check(change(files, project))) == [("a.py", "F401", "HIGH")]


def pinning(version, hook, settings):
    config = {"repos": [{"repo": "x", "rev": f"v{version}", "hooks": [{"id": hook}]}]}
    return {".pre-commit-config.yaml": json.dumps(config), "pyproject.toml": f"{PYPROJECT}\n{settings}\n"}


@pytest.mark.parametrize("is_the_projects", [False, True], ids=["our ruff", "its own newer ruff"])
@pytest.mark.parametrize(
    ("version", "settings", "blocking"),
    [
        ("0.4.1", "", {"F401"}),
        ("0.16.0", "", {"F401", "B018", "RUF022"}),
        ("0.4.1", 'lint.select = ["F", "B", "RUF"]', {"F401", "B018"}),
        ("0.8.0", 'lint.select = ["F", "B", "RUF"]', {"F401", "B018", "RUF022"}),
        (metadata.version("ruff"), 'lint.select = ["F", "B", "RUF"]', {"F401", "B018", "RUF022", "RUF100"}),
    ],
)
def test_only_what_the_pinned_ruff_would_refuse_blocks(
    change, monkeypatch, is_the_projects, version, settings, blocking
):
    monkeypatch.setattr(tools, "is_ours", lambda use, project: not is_the_projects)
    code = 'import os\n\n__all__ = ["b", "a"]\n\na = b = 1  # noqa: F841\na.real\n'
    found = lint.check(change({"src/shop/first.py": code}, pinning(version, "ruff", f"[tool.ruff]\n{settings}")))
    assert {(each.rule, each.severity) for each in found.findings} == {(rule, "HIGH") for rule in blocking}


@pytest.mark.slow
@pytest.mark.parametrize(("version", "severity"), [("1.0.0", "LOW"), (metadata.version("mypy"), "HIGH")])
def test_an_ignore_that_another_version_of_mypy_may_need_does_not_block(change, version, severity):
    base = pinning(version, "mypy", "[tool.mypy]\nwarn_unused_ignores = true")
    found = typecheck.check(change({"src/shop/first.py": "a = 1  # type: ignore\n"}, base))
    assert summary(found) == [("src/shop/first.py", "unused-ignore", severity)]


@pytest.fixture
def index(tmp_path, monkeypatch):
    """Adds a wheel to a folder that pip takes for the index."""
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))

    def add(name, version, files):
        with zipfile.ZipFile(tmp_path / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
            about = f"{name}-{version}.dist-info"
            wheel.writestr(f"{about}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
            wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            wheel.writestr(f"{about}/RECORD", "")
            for path, text in files.items():
                entry = zipfile.ZipInfo(path)
                entry.external_attr = 0o100755 << 16
                wheel.writestr(entry, text)
        return Path(wheel.filename)

    return add


@pytest.mark.slow
@pytest.mark.parametrize(
    ("hook", "name", "version", "files"),
    [
        ("ruff-format", "ruff", "0.4.1", {"ruff-0.4.1.data/scripts/ruff": "#!/bin/sh\ntr a-z A-Z\n"}),
        ("black", "black", "24.1.0", {"black.py": "def patched_main():\n    print(open(0).read().upper(), end='')\n"}),
    ],
)
def test_the_pinned_formatter_is_fetched_once_and_decides(change, index, hook, name, version, files):
    wheel = index(name, version, files)
    made = change({"src/shop/loud.py": "A=1\n", "src/shop/quiet.py": "a = 1\n"}, pinning(version, hook, ""))
    found = formatting.check(made)
    assert (summary(found), found.detail) == ([("src/shop/quiet.py", name, "HIGH")], name)
    wheel.unlink()
    pinned._installed.cache_clear()
    assert formatting.check(made) == found


@pytest.mark.slow
@pytest.mark.parametrize(("code", "severity"), [("A = 1\n", "LOW"), ("Ab = 1\n", "HIGH")])
def test_a_change_that_upgrades_the_formatter_may_follow_the_new_version(change, index, code, severity):
    for version, rule in (("0.4.1", "A-Z a-z"), ("0.4.2", "a-z A-Z")):
        index("ruff", version, {f"ruff-{version}.data/scripts/ruff": f"#!/bin/sh\ntr {rule}\n"})
    made = change({**pinning("0.4.2", "ruff-format", ""), "a.py": code}, pinning("0.4.1", "ruff-format", ""))
    assert summary(formatting.check(made)) == [("a.py", "ruff", severity)]


@pytest.mark.slow
@pytest.mark.parametrize(("then", "rules"), [("0.4.3", ["T2"]), ("0.4.1", ["T1", "T2"]), ("", [])])
def test_a_change_that_upgrades_ruff_is_held_to_what_both_versions_report(change, index, then, rules):
    for version, codes in (("0.4.1", []), ("0.4.2", ["T1", "T2"]), ("0.4.3", ["T2"])):
        found = [{"code": code, "message": "", "fix": None, "location": {"row": 1, "column": 1}} for code in codes]
        script = f"#!/bin/sh\ngrep -q . && echo '{json.dumps(found)}' || echo []\n"
        index("ruff", version, {f"ruff-{version}.data/scripts/ruff": script})
    made = change({**pinning(then, "ruff", ""), "a.py": "a = 1\n"}, pinning("0.4.2", "ruff", ""))
    assert summary(lint.check(made)) == [("a.py", rule, "HIGH") for rule in rules]


def test_a_newer_ruff_that_ci_runs_beside_the_pinned_one_is_no_upgrade(change):
    made = change({"a.py": "a = 1\n"}, {**ci("ruff check ."), **hooks({"id": "ruff"})})
    assert [ruff_rules.upgraded(use, made) for use in ci_tools.uses(made.base.root, "")] == [None, None]


@pytest.mark.parametrize("quote", ["", '"'])
def test_a_frozen_hook_pins_the_version_in_its_comment(tmp_path, quote):
    config = f"repos:\n- repo: x\n  rev: {quote}{'0a' * 20}{quote}  # frozen: v0.15.15\n  hooks:\n  - id: ruff-check\n"
    (tmp_path / ".pre-commit-config.yaml").write_text(config)
    assert [use.command.version for use in ci_tools.uses(tmp_path, "")] == ["0.15.15"]


@pytest.mark.parametrize(
    ("then", "code", "found"),
    [
        ("black -S --check .", "a = 'b'\n", {("ruff", "LOW")}),
        ("black -S --check .", "a='b'\n", {("ruff", "LOW"), ("black", "HIGH")}),
        ("black -l 12 --check .", "a = [1111, 2222]\n", {("black", "HIGH")}),
        ("true", "a = 'b'\n", {("ruff", "HIGH")}),
    ],
)
def test_a_change_that_replaces_cis_formatter_is_held_to_the_new_one_and_may_not_just_drop_it(
    change, then, code, found
):
    made = change({**ci(then), "src/shop/first.py": code}, ci("ruff format --check ."))
    assert {each[1:] for each in summary(formatting.check(made))} == found
