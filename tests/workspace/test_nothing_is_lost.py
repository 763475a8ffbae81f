"""Seeded properties: a snapshot and a hand-over keep bytes and modes, and a merge keeps statements."""

import ast
import random
import stat
from pathlib import Path

import pytest

from loopdev.editing import edits
from loopdev.errors import Rejected
from loopdev.jobs.workflow import handover
from loopdev.workspace.git import Git
from loopdev.workspace.source import Source
from loopdev.workspace.transaction import File
from loopdev.workspace.worktree import Worktree
from tests.support.repo import Repo, in_git
from tests.support.script import fenced


def files_of(root):
    found = (path for path in root.rglob("*") if ".git" not in path.parts)
    return {path.relative_to(root).as_posix(): file for path in found if (file := File.read(path))}


def a_checkout(root, chance):
    """Files of every line end and mode: committed, edited, staged, untracked, or hidden from `git status`."""
    repo = Repo.create(root, {".gitattributes": "*.book filter=strip\n"})
    repo.git("config", "filter.strip.clean", "sed /^OUTPUT/d")
    names = [f"{chance.choice(['', 'a b/', 'é/d/'])}{n}.{chance.choice(['txt', 'book'])}" for n in range(8)]

    def content(name):
        ends = chance.choice([["\n"], ["\r\n"], ["\n", "\r\n"]])
        lines = [f"line {n} of {name} \udcff{chance.random()}" for n in range(chance.randint(2, 6))]
        lines = [
            each for line in lines for each in (line, *["OUTPUT kept"] * (chance.random() < 0.4 and "book" in name))
        ]
        return "".join(line + chance.choice(ends) for line in lines).encode(errors="surrogateescape")

    repo.commit({name: content(name) for name in names[:6]})
    if setting := chance.choice(["", "* text=auto\n", "* text=auto eol=crlf\n"]):
        repo.write({".gitattributes": f"{setting}*.book filter=strip\n"})
        repo.git("commit", "-qm", "attributes", ".gitattributes")
    repo.git("update-index", chance.choice(["--skip-worktree", "--assume-unchanged"]), names[0])
    repo.write({names[0]: "private words\n", **{name: content(name) for name in (*names[1:3], *names[6:])}})
    repo.git("add", names[1])
    for name in names:
        (root / name).chmod(chance.choice([0o600, 0o640, 0o644, 0o664, 0o700, 0o755]))
    return repo, names[1:]


@pytest.mark.parametrize("seed", [*range(3), *(pytest.param(n, marks=pytest.mark.slow) for n in range(3, 50))])
def test_a_snapshot_and_a_hand_over_keep_bytes_and_modes(tmp_path, seed):
    chance = random.Random(seed)
    repo, names = a_checkout(tmp_path / "shop", chance)
    git, before, index = Git(repo.root), files_of(repo.root), repo.git("ls-files", "--stage", "-v")
    base, _ = handover.snapshot(git, git.commit_of("HEAD"))
    assert (files_of(repo.root), in_git(repo, "private words"), in_git(repo, "OUTPUT kept")) == (before, False, False)

    *edited, deleted = chance.sample(names, 5)
    with Worktree.open(git, base, "test") as worktree:
        changes = {name: (worktree.root / name).read_bytes().replace(b"line 1", b"LINE 1") for name in edited}
        work = git.commit(worktree.write({**changes, deleted: None}), base, "work")
    delivery = handover.Handover(git, "run", (base, work))
    assert delivery.bring(work) == sorted([*edited, deleted])
    now = files_of(repo.root)
    assert {name: file.mode for name, file in now.items()} == {n: f.mode for n, f in before.items() if n != deleted}
    for name, file in now.items():
        expected = before[name].data.replace(b"line 1", b"LINE 1") if name in edited else before[name].data
        assert file.data == expected, name
    assert delivery.bring(work) == []
    delivery.bring(base)
    assert (files_of(repo.root), repo.git("ls-files", "--stage", "-v")) == (before, index)


def test_a_link_and_a_folder_can_change_places(repo):
    repo.commit({"thing": "a file\n", "folder/a.txt": "a\n"})
    git, before = Git(repo.root), files_of(repo.root)
    repo.write({"thing": None, "folder/a.txt": None})
    Path("folder").rmdir()
    Path("folder").symlink_to("src")
    repo.commit({"thing/b.txt": "b\n"})
    after, work = files_of(repo.root), git.commit_of("HEAD")
    repo.git("reset", "-q", "--hard", "HEAD^")
    delivery = handover.Handover(git, "run", (git.commit_of("HEAD"), work))
    delivery.bring(work)
    assert (files_of(repo.root), after["folder"].mode) == (after, stat.S_IFLNK)
    delivery.bring(git.commit_of("HEAD"))
    assert files_of(repo.root) == before


BODY = (
    "if a < {0}:\n        raise Error{0}(a)",
    "record_{0}(a)",
    "a.field_{0} = {0}",
    "assert a != {0}",
    "with lock_{0}:\n        a.count_{0} += 1",
    "if a == {0}:\n        return {0}",
)
TOP = ("LIMIT_{0} = {0}", "setup_{0}({0})", "import module_{0}", "for n in range({0}):\n    warm_{0}(n)")


def statements(text):
    nodes = list(ast.walk(ast.parse(text)))
    lines = {
        ast.unparse(node).partition("\n")[0]
        for node in nodes
        if isinstance(node, ast.stmt) and not isinstance(node, ast.FunctionDef)
    }
    return lines | {f"@{ast.unparse(each)}" for node in nodes for each in getattr(node, "decorator_list", ())}


@pytest.mark.parametrize("seed", range(8))
def test_a_merge_loses_no_statement_that_was_not_replaced_or_removed(seed):
    """Each reply changes the last line of some functions, and a lazy one also leaves out parts of them."""
    chance, numbers, outcomes = random.Random(seed), iter(range(100, 10**6)), set()
    for _ in range(40):
        functions = [
            [
                *(f"@wrap_{next(numbers)}" for _ in range(chance.randint(0, 2))),
                f"def function_{index}(a):",
                *("    " + chance.choice(BODY).format(next(numbers)) for _ in range(chance.randint(1, 4))),
                f"    return a * {next(numbers)}",
            ]
            for index in range(chance.randint(2, 4))
        ]
        top = [chance.choice(TOP).format(next(numbers)) for _ in range(chance.randint(0, 4))]
        old = "\n\n\n".join([*top[:2], *map("\n".join, functions), *top[2:]]) + "\n"
        *rest, removed = chance.sample(functions, len(functions))
        chosen, is_lazy, written = rest[: chance.randint(1, len(rest))], chance.random() < 0.5, []
        for function in chosen:
            lines = [*function[:-1], f"{function[-1]} + 1"]
            if is_lazy:
                at = chance.choice([n for n, line in enumerate(lines[:-1]) if not line.startswith("def")])
                lines[at] = chance.choice(["", "    # same", "    ...", "    pass"]) * (lines[at][0] != "@")
            written.append("\n".join(filter(None, lines)))
        text = fenced("\n\n\n".join([*written, *chance.sample(top, len(top) // 2)]) + "\n")
        name = next(line for line in removed if line.startswith("def"))[4:-4]
        try:
            new = edits.apply(Source(old), "m.py", text, remove=[name]).source.text
        except Rejected:
            assert is_lazy, text
        else:
            replaced = {function[-1].strip() for function in chosen}
            assert statements(old) - statements(new) == replaced | statements("\n".join(removed)), text
        outcomes.add(is_lazy)
    assert outcomes == {True, False}
