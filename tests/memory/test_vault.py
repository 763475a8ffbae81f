"""The vault, its outbox and its search, and what of them reaches a prompt."""

import json
import re
import shutil
from concurrent.futures import ProcessPoolExecutor
from datetime import date
from pathlib import Path

import pytest
import yaml

from loopdev.engine import journal
from loopdev.memory.notes import Note
from loopdev.memory.vault import Vault
from tests.support.prose import BRIEF, CLEAR, NOTES, VAGUE, prose, revising
from tests.support.repo import RIGHT, made_up
from tests.support.script import FEATURE, Script, fenced
from tests.support.standin import Reply

SAMPLES = Path(__file__).parents[1] / "samples/format-1"
LESSON = "A discount on orders of ten percent is rounded down to whole cents."
TAUGHT = {"lessons": [{"kind": "guard rail", "title": "Round discounts down", "text": LESSON}]}
REMARK = {"lens": "correctness", "file": "src/shop/discount.py", "quote": "if total < 0:", "severity": "HIGH"}


def note(text=LESSON, title="Round discounts down", run="r1", kind="learning", project="shop"):
    return Note(kind=kind, title=title, text=text, job="code", project=project, run=run, day=date(2026, 1, 2))


def found(vault, request=FEATURE, job="code", project="shop"):
    return [each.text for each in vault.search(request, job, project)]


def pages(root):
    return {str(path.relative_to(root)): path.read_text() for path in Path(root).rglob("*.md")}


@pytest.mark.slow
def test_a_lesson_reaches_the_next_iteration_and_the_next_run_but_no_reviewer(loopdev, repo, server):
    review = [{"findings": [{**REMARK, "problem": "It rounds up."}]}, {"findings": []}]
    first = Script(
        review=review, code=[fenced(RIGHT), fenced(RIGHT.replace("must not be", "cannot be"))], journal=TAUGHT
    )
    server.answer = first
    run = loopdev("--budget", 0, "--json", FEATURE).json
    assert (run["outcome"], [LESSON in prompt for prompt in first.prompts["code"]]) == ("ready", [False, True])
    assert "It rounds up." in first.prompts["journal"][0]
    written = pages(Vault.named(None).root / "loopdev")
    assert f"From run {run['run']}" in written["Guard rails/Round discounts down.md"]
    assert ("It rounds up." in written["CodeReview.md"], "A new module." in written["Decisions.md"]) == (True, True)
    server.answer = second = Script()
    assert loopdev("--budget", 0, FEATURE).code == 0
    told = {stage for script in (first, second) for stage, prompts in script.prompts.items() if LESSON in str(prompts)}
    assert (told - {"writer", "journal"}, "journal" in second.prompts) == ({"design", "plan", "code"}, False)
    server.answer = third = Script()
    assert (loopdev("--budget", 0, "--no-memory", FEATURE).code, LESSON in str(third.prompts)) == (0, False)
    assert loopdev("replay", run["run"]).code == 0


@pytest.fixture
def write(loopdev, server):
    def run(script, *flags):
        Path("notes.md").write_text(NOTES)
        server.answer = script
        return loopdev("write", "notes.md", BRIEF, "--budget", 0, "--json", *flags)

    return run


def test_a_lesson_of_prose_reaches_the_author_and_never_the_evaluator(write):
    lesson = "To make a method clear, name the instrument."
    taught = {"lessons": [{"kind": "learning", "title": "Name it", "text": lesson}]}
    first, second = prose(revise=[revising(VAGUE, "anyhow"), revising(VAGUE, CLEAR)], journal=taught), prose()
    assert (write(first).code, write(second).code) == (0, 0)
    assert [lesson in prompt for prompt in (*first.prompts["revise"], *second.prompts["revise"])] == [False, True, True]
    assert lesson not in str([each.prompts[stage] for each in (first, second) for stage in ("scope", "evaluate")])
    assert [name for name in pages(Vault.named(None).root) if "Learnings" in name] == ["loopdev/Learnings/Name it.md"]


def test_the_users_own_notes_are_read_within_the_allowance_and_never_rewritten(write, tmp_path):
    secret = made_up("ghp_", 36)
    own = {f"Methods {n}.md": f"A clear method lets others repeat it, says note {n}. {secret} " * 9 for n in range(9)}
    own |= {"Decisions.md": "Mine.", "Cake.md": "Bake it for an hour.", ".trash/Old.md": "A clear method, binned."}
    (tmp_path / ".trash").mkdir()
    for name, text in own.items():
        (tmp_path / name).write_text(text)
    script = prose()
    assert write(script, "--vault", tmp_path).code == 0
    (notes,) = re.findall(r"(?s)Notes from earlier work.*?```\n(.*?)```", script.prompts["revise"][0])
    assert ("others repeat it" in notes, len(notes) <= journal.ALLOWANCE) == (True, True)
    assert not re.search(f"Bake|binned|{secret}", notes)
    assert {name: text for name, text in pages(tmp_path).items() if not name.startswith("loopdev/")} == own


@pytest.mark.parametrize("reply", ["nonsense", Reply("no", status=400)], ids=["nonsense", "refusal"])
def test_no_failure_of_memory_fails_a_run(write, monkeypatch, tmp_path, reply):
    (tmp_path / "file").write_text("")
    for name in ("XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "file"))
    ran = write(prose(revise=[revising(VAGUE, "anyhow"), revising(VAGUE, CLEAR)], journal=reply))
    assert (ran.code, "without a part of its memory" in ran.err) == (0, True)
    assert "Traceback" not in Path(ran.json["run_dir"], "run.log").read_text()


def test_notes_wait_in_the_outbox_are_found_there_and_are_flushed_once(tmp_path):
    vault = Vault.named(str(tmp_path / "unmounted"))
    vault.keep([note()])
    assert (vault.root.exists(), found(vault)) == (False, [LESSON])
    shutil.copytree(vault.outbox, tmp_path / "before")
    vault.root.mkdir()
    vault.keep([])
    written = pages(vault.root)
    assert (list(vault.outbox.iterdir()), found(vault)) == ([], [LESSON])
    shutil.copytree(tmp_path / "before", vault.outbox, dirs_exist_ok=True)  # as after a crash before it was emptied
    vault.keep([note()])
    assert pages(vault.root) == written


def test_repeats_are_merged_and_a_different_lesson_is_not():
    vault = Vault.named(None)
    vault.keep([note()])
    vault.keep([note(LESSON.replace("A discount", "Any discount"), "Rounding", run="r2")])
    vault.keep([note(LESSON.replace("is rounded", "is never rounded"), run="r3")])
    written = pages(vault.root / "loopdev/Learnings")
    assert {name: re.findall(r"From run (\w+)", text) for name, text in written.items()} == {
        "Round discounts down.md": ["r1", "r2"],
        "Round discounts down 2.md": ["r3"],
    }


def test_a_decision_serves_its_own_project_and_a_lesson_any_of_its_job():
    vault = Vault.named(None)
    vault.keep([note(), note("Orders get their percent off in cart.py.", kind="decision")])
    assert [len(found(vault, **where)) for where in ({}, {"project": "other"}, {"job": "prose"})] == [2, 1, 0]
    (page,) = vault.root.glob("*/Learnings/*")
    page.write_text(page.read_text().replace("whole cents", "whole dollars"))
    assert "whole dollars" in found(vault, project="other")[0]
    page.unlink()
    assert found(vault, project="other") == found(vault, '" OR * NEAR(') == []


def test_a_note_is_recalled_as_it_was_written():
    text = r"Orders with a discount: [1, 2] if percent < 10, matched by `\[a<]`."
    (vault := Vault.named(None)).keep([note(text)])
    assert [each.strip() for each in found(vault)] == [text]


@pytest.mark.slow
def test_a_run_with_no_design_leaves_only_the_start_of_its_request(quick_run, repo):
    assert quick_run(feature=f"{FEATURE}. {'Keep it small. ' * 12}Do not round: a later job does that.").code == 0
    (recalled,) = found(Vault.named(None), project=repo.root.name)
    assert (FEATURE in recalled, "Do not round" in recalled) == (True, False)


def test_it_is_what_obsidian_opens_and_a_models_words_stay_text():
    vault, hostile = Vault.named(None), '../../"x": [[a]]\n---\n![[b]] <script> ```dataviewjs `$= run()`'
    vault.keep([note(hostile, hostile, kind=kind, project='a: "b"') for kind in ("learning", "decision", "review")])
    written = pages(vault.root)
    assert len(written) == 4
    for text in written.values():
        assert yaml.safe_load(text.split("---\n")[1])["format"] == 1
        assert not re.search(r"(?<!\\)<script|```|`\$=", text)
        for target, block in re.findall(r"(?<!\\)\[\[([^|#\]]+)#?([^|\]]*)", text):
            assert block in written[f"{target}.md"]


def keep_some(writer):
    for n in range(5):
        Vault.named(None).keep([note(f"Lesson {writer} {n}", "Same title", f"r{writer}"), note(run=f"r{writer}-{n}")])
        Vault.named(None).keep([note(f"Chose {writer} {n}", kind="decision")])


def test_eight_writers_at_once_lose_no_note():
    with ProcessPoolExecutor(8) as pool:
        list(pool.map(keep_some, range(8)))
    written = pages(Vault.named(None).root / "loopdev")
    everything = "".join(written.values())
    assert all(
        everything.count(f"{word} {w} {n}\n") == 1 for word in ("Lesson", "Chose") for w in range(8) for n in range(5)
    )
    assert written["Learnings/Round discounts down.md"].count("From run") == 40
    assert (written["Daily/2026-01-02.md"].count("\n- "), list(Vault.named(None).outbox.iterdir())) == (120, [])


def test_a_vault_and_an_outbox_of_format_1_open(tmp_path):
    vault = Vault.named(str(shutil.copytree(SAMPLES / "vault", tmp_path / "vault")))
    vault.outbox.mkdir(parents=True)
    shutil.copy(SAMPLES / "outbox.json", vault.outbox)
    waiting = json.loads((SAMPLES / "outbox.json").read_text())["text"]
    assert sorted(found(vault)) == sorted([LESSON, waiting])
    vault.keep([])
    assert waiting in pages(vault.root)["loopdev/Decisions.md"]
