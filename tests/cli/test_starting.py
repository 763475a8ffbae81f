"""doctor, setup, init, the dry run, and the conventions of a command line."""

import json
import os
import pty
import re
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import jsonschema
import psutil
import pytest

from loopdev import settings
from loopdev.cli import COMMANDS
from loopdev.cli.demo import EXAMPLES
from tests.support import child
from tests.support.repo import CART, FEATURE_TESTS
from tests.support.script import FEATURE, QUICK, Script
from tests.support.servers import Advisories


def diagnoses(ran):
    return {each["name"]: each for each in ran.json["checks"]}


@pytest.mark.slow
def test_doctor_on_a_sound_machine_audits_loopdevs_own_packages(loopdev, repo, server, monkeypatch):
    with Advisories(grave=["jinja2"]) as osv:
        monkeypatch.setenv("LOOPDEV_OSV_URL", osv.url)
        ran = loopdev("doctor", "--json")
    found = diagnoses(ran)
    assert (ran.code, server.requests, found["tests"]["detail"][:6]) == (0, [], "3 pass")
    assert [found[name]["state"] for name in ("claude", "ollama", "models", "tools", "sandbox")] == ["ok"] * 5
    assert ("GHSA-1" in found["audit"]["detail"], found["audit"]["fix"].endswith("--upgrade jinja2")) == (True, True)
    assert {"bandit", "claude-agent-sdk"} < osv.asked


@pytest.mark.slow
def test_doctor_gives_a_command_for_each_thing_that_is_wrong(loopdev, repo, monkeypatch):
    monkeypatch.setenv("LOOPDEV_OSV_URL", "http://127.0.0.1:1")
    monkeypatch.setenv("LOOPDEV_SANDBOX", "false")
    repo.commit({"src/shop/__init__.py": "import absent_dependency\n", "requirements.txt": "absent-dependency\n"})
    ran = loopdev("doctor", "--json")
    found = diagnoses(ran)
    assert (ran.code, found["models"]["fix"], found["audit"]["state"]) == (1, "loopdev setup", "warning")
    assert found["tests"]["fix"] == "python3 -m venv .venv && .venv/bin/python -m pip install -e . -r requirements.txt"
    assert all(each["fix"] for each in ran.json["checks"] if each["state"] != "ok")
    assert sum(each["state"] != "ok" for each in ran.json["checks"]) == 8


@pytest.mark.parametrize(
    ("gigabytes", "models"),
    [(16, ("ornith:9b",)), (8.2, ("qwen2.5-coder:7b",)), (3, ("qwen2.5-coder:1.5b",))],
)
def test_setup_pulls_what_fits_once(loopdev, server, monkeypatch, gigabytes, models):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=gigabytes * 1e9))
    server.models, server.library = (), models
    assert (loopdev("setup", "--dry-run").code, server.models) == (0, ())
    ran = loopdev("setup")
    assert (ran.code, server.models, f"{models[0]}: 50% of 1.0 GB" in ran.err) == (0, models, True)
    assert (loopdev("setup").code, server.models) == (0, models)
    ran = loopdev("setup", "--model", "unheard-of")
    assert (ran.code, "cannot pull unheard-of: file does not exist" in ran.err) == (2, True)


def test_init_writes_the_defaults_and_overwrites_nothing(loopdev, repo):
    assert loopdev("init").code == 0
    assert settings.load(repo.root, {}) == settings.Settings()
    uncommented = re.sub(r"(?m)^# (?=\w+ = |\[)", "", Path("loopdev.toml").read_text())
    repo.write({"loopdev.toml": uncommented})
    assert settings.load(repo.root, {}).carry
    assert (loopdev("init").code, Path("loopdev.toml").read_text()) == (2, uncommented)
    repo.write({"loopdev.toml": None, "pyproject.toml": "[tool.loopdev]\nscore = 1\n"})
    assert "would hide" in loopdev("init").err


def test_the_skill_has_every_option_of_a_run(loopdev, repo, isolated):
    assert (loopdev("init", "--claude").code, loopdev("init", "--claude", "--user").code) == (0, 0)
    skill = Path(".claude/skills/loopdev/SKILL.md").read_text()
    assert skill == (isolated / ".claude/skills/loopdev/SKILL.md").read_text()
    options = set(re.findall(r"(?m)^  (?:-\w, )?(--[\w-]+)", loopdev("run", "--help").out)) - {"--help"}
    assert len(options) > 15
    assert not [option for option in options if option not in skill]


@pytest.mark.slow
def test_a_run_from_claude_code_outlives_its_shell(loopdev, repo, server, monkeypatch):
    for name, value in {"CLAUDECODE": "1", "CLAUDE_CODE_ENTRYPOINT": "cli", "CLAUDE_CODE_SSE_PORT": "1"}.items():
        monkeypatch.setenv(name, value)
    repo.write({"tests/test_discount.py": FEATURE_TESTS})
    shell_is_dead, script = threading.Event(), Script()
    server.answer = lambda request: shell_is_dead.wait(60) and script(request)
    command = [sys.executable, "-m", "loopdev", *QUICK, "--budget=1", "--model=code=claude/haiku", "--detach", FEATURE]
    shell = subprocess.Popen(["sh", "-c", '"$@"; sleep 60', "sh", *command], start_new_session=True)
    child.until(lambda: server.requests)
    for each in psutil.Process(shell.pid).children(recursive=True):
        each.kill()
    os.killpg(shell.pid, 9)
    shell.wait()
    assert loopdev("show", "--json").json["running"]
    shell_is_dead.set()
    ran = loopdev("show", "--wait", "--json")
    assert (ran.code, ran.json["outcome"], ran.json["spent_usd"]) == (0, "ready", pytest.approx(server.bill))


def test_a_detached_run_that_is_refused_says_so_and_leaves_nothing(loopdev, repo):
    ran = loopdev("--budget", 1, "--detach", "--base", "nowhere", FEATURE)
    assert (ran.code, "unknown revision" in ran.err, list(Path(".loopdev/runs").iterdir())) == (2, True, [])


def test_a_dry_run_shows_the_very_prompt_that_a_run_sends(loopdev, repo, server):
    before = repo.state(), repo.git("for-each-ref")
    seen = loopdev("--dry-run", "--budget", 2, "--json", FEATURE).json
    assert (server.requests, (repo.state(), repo.git("for-each-ref")), Path(".loopdev").exists()) == ([], before, False)
    assert (seen["outcome"], seen["worst_case_usd"], [each["role"] for each in seen["prompts"]]) == (
        "planned",
        2,
        ["design", "tests"],
    )
    first = next(
        each for each in child.events(loopdev("--budget", 2, "--json", FEATURE).json["run_dir"]) if "prompt" in each
    )
    assert (first["prompt"], float(first["usd"])) == (
        seen["prompts"][0]["prompt"],
        seen["prompts"][0]["worst_case_usd"],
    )


def test_a_dry_run_of_a_large_project_needs_no_model_at_all(loopdev, repo):
    repo.commit({"src/shop/cart.py": CART + "\n# orders\n" * 3000})
    ran = loopdev("--dry-run", "--budget", 2, FEATURE)
    assert re.findall(r"prompt \d: (\w+)", ran.out) == ["locate", "locate", "design", "tests"]
    assert (ran.code, "assumes a Claude login" in ran.out, "asking" in ran.err) == (0, True, False)


@pytest.mark.slow
@pytest.mark.parametrize("colour", [True, False])
def test_a_terminal_gets_a_live_line(repo, server, monkeypatch, colour):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", "" if colour else "1")
    repo.write({"tests/test_discount.py": FEATURE_TESTS})
    shown, script, live = bytearray(), Script(), rb"Code: src[^\n]*ollama/ornith:9b  0:\d\d  \$0.00 of \$0.00"
    server.answer = lambda request: child.until(lambda: re.search(live, shown)) and script(request)
    ours, theirs = pty.openpty()
    run = child.start(*QUICK, FEATURE, stdout=theirs, stderr=theirs)
    os.close(theirs)
    with suppress(OSError):
        while data := os.read(ours, 4096):
            shown += data
    assert (run.wait(), bool(re.search(rb"\x1b\[[\d;]*m", shown))) == (0, colour)
    assert shown.rfind(b"\x1b[?25h") > shown.rfind(b"\x1b[?25l")  # the cursor is back


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_examples(loopdev, command):
    ran = loopdev(command, "--help")
    assert (ran.code, "Examples:\n    loopdev " in ran.out) == (0, True)


@pytest.mark.parametrize("group", [(), ("loop",), ("queue",)])
def test_no_summary_is_cut_off_in_80_columns(loopdev, monkeypatch, group):
    monkeypatch.setenv("COLUMNS", "80")
    commands = loopdev(*group, "--help").out.partition("Commands:\n")[2].splitlines()
    assert commands and [line for line in commands if line.endswith("...")] == []


@pytest.mark.slow
def test_the_shell_completes_commands_and_flags(monkeypatch):
    def completed(words):
        env = {
            **os.environ,
            "_LOOPDEV_COMPLETE": "complete_bash",
            "COMP_WORDS": words,
            "COMP_CWORD": str(words.count(" ")),
        }
        return child.start(env=env).communicate()[0].split()

    assert completed("loopdev res") == ["resume"]
    assert completed("loopdev run --bu") == completed("loopdev --bu") == ["--budget"]


@pytest.mark.slow
def test_the_schemas_fit_what_is_written_and_refuse_what_is_not(loopdev, quick_run):
    reports, keys = (jsonschema.Draft202012Validator(loopdev("schema", kind).json) for kind in ("report", "settings"))
    ours = json.loads(Path(quick_run().json["run_dir"], "report-1.json").read_text())
    assert ours.keys() == reports.schema["properties"].keys() - {"ratings"}  # which only prose has
    for report in (ours, *(json.loads(file.read_text()) for file in (EXAMPLES / "reports").iterdir())):
        reports.validate(report)
    assert not reports.is_valid({**ours, "findings": [{"severity": "grave"}]})
    keys.validate({"budget": 2.5, "models": {"code": ["claude/haiku"]}})
    assert not keys.is_valid({"max_iter": 1})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_settings_open_as_people_save_them(encoding):
    text = '# café\r\n[tool.loopdev]\r\nmax-iters = "3"\r\nbudget = "$1.50"\r\nchecks = "make docs"'
    Path("loopdev.toml").write_bytes(text.encode(encoding))
    chosen = settings.load(Path.cwd(), {})
    assert (chosen.max_iters, float(chosen.budget), chosen.checks) == (3, 1.5, ["make docs"])


def test_a_value_that_would_be_misread_is_refused(loopdev):
    Path("loopdev.toml").write_bytes('checks = ["make café"]'.encode("cp1252"))
    assert "Save the file as UTF-8" in loopdev("--budget", 1, FEATURE).err


def test_only_one_package_makes_calls_that_need_posix():
    calls = r"os\.(killpg|fork|setsid|getuid|O_RDONLY)|signal\.SIG(KILL|HUP)|new_session|/bin/sh|import (fcntl|pty)"
    found = {file.parent.name for file in EXAMPLES.parent.rglob("*.py") if re.search(calls, file.read_text())}
    assert found == {"posix"}
