import subprocess
import sys
from pathlib import Path

import pytest

import loopdev as api
from loopdev.jobs.workflow import files
from tests.support.loops import LOOP

FILE = Path(".loopflow/loops/mend.yaml")
STEP = "name: mend\nsteps:\n  - id: a\n"
BOMB = "name: mend\na0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 9))


def saved(content, path=FILE):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (LOOP.replace("gate:", "gates:"), "6: unknown key 'gates'. Did you mean 'gate'?"),
        (LOOP.replace("steps:", "step:"), "2: unknown key 'step'. Did you mean 'steps'?"),
        (LOOP.replace("gate: true", "gates:"), "6: unknown key 'gates'"),
        (LOOP + "budget:\n  max_us: 1\n", "9: unknown key 'max_us'. Did you mean 'max_usd'?"),
        (LOOP.replace("verify", "fix"), "5: the id 'fix' is already that of the step on line 3"),
        (LOOP + "budget:\n  max_usd: 0\n", "9: `max_usd` cannot be '0'"),
        (LOOP + "budget: {max_usd: .nan}\n", "8: `max_usd` cannot be"),
        (LOOP + "budget: {max_iterations: 0}\n", "8: `max_iterations` cannot be"),
        (LOOP + "budget: 2\n", "8: `budget` needs keys"),
        (LOOP + "    gate: false\n", "8: the key 'gate' is given twice"),
        (LOOP.replace("true", "maybe"), "6: `gate` cannot be 'maybe'"),
        (LOOP.replace("    prompt: Mend", "\tprompt: Mend"), "4: this is not YAML"),
        (LOOP.replace("Check the", "Check: the"), "7: this is not YAML"),
        (LOOP.replace("name: mend", "name: other"), "1: the name 'other' is not that of its file"),
        (LOOP + "    model: sonet\n", "8: `model` cannot be 'sonet': unknown Claude model 'sonet'. Did you mean"),
        (LOOP + "    allowed_tools:\n      - Read\n      - Bsh\n", "10: `allowed_tools` cannot be 'Bsh'"),
        (LOOP + "defaults: {permission_mode: all}\n", "8: `permission_mode` cannot be 'all'"),
        (LOOP + "memory: ../notes.md\n", "8: `memory` cannot be"),
        (LOOP + "format: 2\n", "8: this loopdev reads loops of format 1"),
        (STEP, "3: a step needs exactly one of"),
        (STEP + "    run: make\n    prompt: make\n", "3: a step needs exactly one of"),
        (STEP + "    run: make\n    model: opus\n", "3: `model` is for a step with a `prompt`"),
        ("name: mend\nsteps: []\n", "2: `steps` cannot be []"),
        ("", "1: a loop needs the keys"),
        ("name: a\0", "1: it holds a character that is not text"),
        ("a: " + "[" * 100_000, "1: it is nested more than 10 deep"),
        ("a: &a [*a]", "1: its aliases make it"),
        (BOMB, "2: its aliases make it"),
    ],
    ids=range(28),
)
def test_a_wrong_file_exits_2_with_its_line_before_any_request(loopdev, server, text, said):
    saved(text)
    for command in ("validate", "run"):
        ran = loopdev("loop", command, "mend")
        assert (ran.code, f"{FILE}:{said}" in ran.err) == (2, True), ran.err
    assert not server.requests


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_opens_as_people_save_it(encoding):
    text = "# für später\n" + LOOP.replace("id: fix", "id: no").replace("Mend", "Ändere") + "description:\n"
    loop = files.load(saved(text.replace("\n", "\r\n").encode(encoding), FILE.with_suffix(".yml")))
    assert [(step.id, step.prompt) for step in loop.steps] == [
        ("no", "Ändere the tests."),
        ("verify", "Check the repair."),
    ]
    assert (loop.budget.max_usd, loop.budget.max_iterations, loop.worktree) == (2, 3, False)


def test_the_first_format_opens():
    loop = files.load(Path(__file__).parents[2] / "samples/format-1/every-key.yaml")
    assert [step.kind for step in loop.all_steps] == ["run", "step", "gate", "check"]
    assert loop.model_flags == [
        "step:work=ollama/qwen3.5:9b,claude/claude-sonnet-5-6",
        "gate:review=claude/claude-opus-5-6",
    ]
    assert "goes without WebFetch" in next(loop.warnings())


def test_the_starters_are_valid_and_never_replace_a_users_own(loopdev):
    own = saved(LOOP.replace("mend", "docs-sync"), FILE.with_name("docs-sync.yml"))
    assert (loopdev("init", "--loops").code, loopdev("loop", "validate").code) == (0, 0)
    listed = {loop["name"]: loop for loop in loopdev("loop", "list", "--json").json["loops"]}
    assert (list(listed), listed["docs-sync"]["file"]) == (
        ["debt-audit", "docs-sync", "test-and-fix"],
        str(own.absolute()),
    )
    assert loopdev("init", "--loops", "--force").code == 0
    assert api.load_loop("docs-sync").steps == ("update", "verify")


def test_one_wrong_file_does_not_hide_the_others(loopdev):
    assert (loopdev("loop", "validate").code, "init --loops" in loopdev("loop", "list").out) == (0, True)
    saved(LOOP), saved("name: [", FILE.with_name("bad.yaml"))
    listed, checked = loopdev("loop", "list"), loopdev("loop", "validate", "--json")
    assert (listed.code, "INVALID" in listed.out, "fix > verify (gate)" in listed.out) == (0, True, True)
    assert (checked.code, [loop["error"] is None for loop in checked.json["loops"]]) == (2, [False, True])
    assert "Did you mean 'mend'?" in loopdev("loop", "run", "mnd").err


def test_validate_imports_nothing_heavy():
    saved(LOOP)
    ran = subprocess.run(
        [sys.executable, "-Ximporttime", "-m", "loopdev", "loop", "validate"], capture_output=True, text=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert (ran.returncode, "yaml" in loaded) == (0, True)
    assert not loaded & {"jinja2", "claude_agent_sdk", "ollama", "httpx", "numpy", "chardet", "filelock", "rich"}
