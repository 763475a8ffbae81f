"""A loop's work lands in the user's real files, with their bytes and modes, all of it or none."""

import errno
import json
import os
from pathlib import Path

import pytest

from loopdev.workspace import rebase, transaction
from tests.support.repo import in_git, made_up


@pytest.fixture
def run(loopdev, repo):
    def with_command(command):
        repo.write({".loopflow/loops/x.yaml": json.dumps({"name": "x", "steps": [{"id": "work", "run": command}]})})
        return loopdev("loop", "run", "x", "-b", 0, "--json")

    return with_command


def state(root):
    files = (path for path in root.rglob("*") if not {".git", ".loopdev", ".loopflow"} & {*path.parts})
    return {str(path.relative_to(root)): transaction.File.read(path) for path in files}


@pytest.fixture
def stripping(repo):
    repo.git("config", "filter.strip.clean", "sed /^OUTPUT/d")
    repo.commit({".gitattributes": "*.book filter=strip\n", "a.book": "one\ntwo\nthree\n"})
    repo.write({"a.book": "one\nOUTPUT 1\ntwo\nOUTPUT 2\nthree\nOUTPUT 3\n"})
    Path("a.book").chmod(0o600)


@pytest.mark.parametrize(
    ("command", "name", "expected"),
    [
        ("sed -i 's/one/ONE/; s/two/TWO/' a.book", "a.book", "ONE\nOUTPUT 1\nTWO\nOUTPUT 2\nthree\nOUTPUT 3\n"),
        ("echo four >>a.book", "a.book", "one\nOUTPUT 1\ntwo\nOUTPUT 2\nthree\nOUTPUT 3\nfour\n"),
        ("mv a.book b.book", "b.book", "one\nOUTPUT 1\ntwo\nOUTPUT 2\nthree\nOUTPUT 3\n"),
        ("rm a.book", None, None),
    ],
)
def test_what_a_filter_strips_survives_and_restore_gives_the_same_bytes(
    run, loopdev, repo, stripping, command, name, expected
):
    before = state(repo.root)
    assert run(command).code == 0
    books = {path.name: (path.read_text(), path.stat().st_mode & 0o777) for path in Path().glob("*.book")}
    assert (books, in_git(repo, "OUTPUT 2")) == ({name: (expected, 0o600)} if name else {}, False)
    assert (loopdev("loop", "restore").code, state(repo.root)) == (0, before)


def test_restore_keeps_outputs_that_were_made_since(run, loopdev, repo, stripping):
    run("sed -i s/one/ONE/ a.book")
    repo.write({"a.book": "ONE\nOUTPUT of today\ntwo\nthree\n"})
    assert (loopdev("loop", "restore").code, Path("a.book").read_text()) == (0, "one\nOUTPUT of today\ntwo\nthree\n")


def notebook(*cells):
    listed = [
        {"cell_type": "code", "execution_count": 1 if out else None, "outputs": out, "source": [text]}
        for text, out in cells
    ]
    return json.dumps({"cells": listed, "metadata": {}}, indent=1).encode() + b"\n"


def test_a_notebooks_outputs_stay_with_their_cells():
    real = notebook(("load('a')", ["A"]), ("train(model, 6)", ["B"]), ("plot()", ["C"]))
    old = notebook(("load('a')", []), ("train(model, 6)", []), ("plot()", []))
    new = notebook(("train(model, 7)", []), ("import os", []), ("plot()", []), ("save()", []))
    expected = notebook(("train(model, 7)", ["B"]), ("import os", []), ("plot()", ["C"]), ("save()", []))
    assert rebase.rebased("a.ipynb", real, old, new) == expected


def test_an_edit_of_a_line_that_a_filter_rewrites_is_not_forced_on_the_file(run, repo):
    repo.git("config", "filter.hide.clean", "sed s/host=.*/host=HIDDEN/")
    repo.commit({".gitattributes": "a.conf filter=hide\n", "a.conf": "host=private\n"})
    before, ran = state(repo.root), run("sed -i s/host/server/ a.conf; touch other")
    assert (ran.json["outcome"], state(repo.root)) == ("needs_input", before)


@pytest.mark.parametrize(
    ("committed", "setting"),
    [
        ("one\r\ntwo\r\n", "* text=auto"),
        ("one\ntwo\n", "* text=auto"),
        ("one\ntwo\n", "* text eol=crlf"),
        ("one\ntwo\n", "input"),
    ],
)
def test_line_ends_are_the_files_own(run, loopdev, repo, committed, setting):
    repo.commit({"notes.txt": committed})
    repo.git("config", "core.autocrlf", "input") if setting == "input" else repo.write({".gitattributes": setting})
    repo.write({"notes.txt": "one\r\ntwo\r\n"})
    assert (run("sed -i s/one/ONE/ notes.txt").code, Path("notes.txt").read_bytes()) == (0, b"ONE\r\ntwo\r\n")
    assert (loopdev("loop", "restore").code, Path("notes.txt").read_bytes()) == (0, b"one\r\ntwo\r\n")


def test_a_file_that_the_loop_makes_executable_stays_private(run, repo):
    repo.commit({"deploy.sh": "true\n"})
    Path("deploy.sh").chmod(0o640)
    assert (run("chmod +x deploy.sh").code, Path("deploy.sh").stat().st_mode & 0o777) == (0, 0o750)


@pytest.mark.parametrize("call", ["fsync", "replace"])
def test_a_full_disk_changes_nothing_and_resume_hands_over(run, loopdev, repo, monkeypatch, call):
    repo.commit({"a.txt": "a\n", "b.txt": "b\n", "z/c.txt": "c\n"})
    before, apply, real, calls = state(repo.root), transaction.apply, getattr(os, call), []

    def full(*args, **kwargs):
        calls.append(args)
        if len(calls) == 2:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(*args, **kwargs)

    def on_a_full_disk(*args):
        with monkeypatch.context() as disk:
            disk.setattr(os, call, full)
            apply(*args)

    monkeypatch.setattr(transaction, "apply", on_a_full_disk)
    ran = run("echo more | tee -a a.txt >>b.txt; rm -r z; mkdir new; touch new/d.txt")
    assert (ran.code, "No space left" in ran.json["reason"], state(repo.root)) == (3, True, before)
    assert (loopdev("resume").code, Path("b.txt").read_text(), Path("z").exists()) == (0, "b\nmore\n", False)


def test_no_uncommitted_secret_enters_git_and_its_file_can_still_be_edited(run, loopdev, repo):
    token = made_up("ghp_", 36)
    repo.commit({"tracked.py": "NAME = 'old'\n"})
    files = {
        "tracked.py": f"NAME = 'old'\nTOKEN = '{token}'\n",
        "notes.txt": f"old\n{token}\n",
        "state.db": f"\0\0{token}",
    }
    repo.write({**files, ".envrc": "export PIN=private-1\n", "keys/id_rsa": "private-2"})
    before = state(repo.root)
    assert run("sed -i s/old/new/ tracked.py notes.txt").code == 0
    assert (in_git(repo, token), in_git(repo, "private-")) == (False, False)
    assert [Path(name).read_text() for name in files] == [text.replace("old", "new") for text in files.values()]
    assert (loopdev("loop", "restore").code, state(repo.root)) == (0, before)


def test_clean_takes_away_the_snapshot_of_a_loop_that_is_over(run, loopdev, repo):
    repo.write({"diary.txt": "dear diary"})
    run("echo more >>diary.txt")
    assert (in_git(repo, "dear diary"), "removed snapshot" in loopdev("clean").out) == (True, True)
    repo.git("gc", "-q", "--prune=now")
    assert (in_git(repo, "dear diary"), list(Path(".git/loopdev/originals").iterdir())) == (False, [])
    assert run("echo again >>diary.txt; false").code == 1
    assert "kept snapshot" in loopdev("clean").out


def test_an_edit_outside_a_sparse_checkout_is_delivered(run, repo):
    repo.commit({"billing/a.txt": "old\n", "billing/b.txt": "b\n"})
    repo.git("sparse-checkout", "set", "src", ".loopflow")
    assert (run("sed -i s/old/new/ billing/a.txt").code, [each.read_text() for each in Path("billing").iterdir()]) == (
        0,
        ["new\n"],
    )
