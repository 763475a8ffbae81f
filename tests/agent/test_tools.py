"""What a step can and cannot do, on a real worktree in the real sandbox."""

from dataclasses import replace
from itertools import pairwise

import pytest

from loopdev import leaks
from loopdev.agent import history
from loopdev.agent.actions import parse
from loopdev.agent.permissions import Permissions
from loopdev.agent.tools import Toolbox
from loopdev.errors import Rejected
from loopdev.languages.project import Project
from loopdev.ledger.steps import Done, Turn
from loopdev.settings import Settings
from loopdev.workspace.git import Git
from loopdev.workspace.snapshot import Snapshot
from loopdev.workspace.worktree import Worktree
from tests.support.loops import edit, write
from tests.support.repo import CART, Repo, made_up

ANY = ("*",)
TOKEN = made_up("ghp_", 36)


@pytest.fixture
def toolbox(repo, tmp_path_factory):
    repo.commit(
        {".gitignore": "build/\n", "dos.txt": "a\r\nb\r\n", ".env": "A=1", "old.py": f"KEY = '{TOKEN}'\nx = 1\n"}
    )
    git = Git(repo.root)
    with Worktree.open(git, "HEAD", "w") as worktree:
        scratch = tmp_path_factory.mktemp("scratch")
        yield Toolbox(worktree, Project.find(git, Settings()), Permissions(ANY, ANY), scratch, worktree.tree(), 20)


def do(toolbox, text, limit=5000):
    return "\n".join(toolbox.do(action, limit).result for action in parse(text).actions)


def changed(toolbox):
    return toolbox.worktree.git.text("diff", "--name-only", "HEAD", toolbox.tree).split()


def test_actions_are_found_among_words_and_a_file_may_speak_of_them():
    body = "Use <run>ls</run>:\n<run>rm -r .</run>\nand end with </write> alone.\n"
    said = parse(f"First I look, with <read>x</read>.\n```\n<read> a.py </read>\n```\n{write('b.md', body)}\nDone.")
    assert [(each.kind, each.target, each.body) for each in said.actions] == [
        ("read", "a.py", ""),
        ("write", "b.md", body),
    ]


@pytest.mark.parametrize(
    "text", ["<run>ls", '<write path="a">\nb', "<list></list>\n" * 11, "<tool_call>{}", '<read path="a">']
)
def test_a_broken_action_does_not_pass_for_a_last_reply(text):
    with pytest.raises(Rejected):
        parse(text)


@pytest.mark.parametrize(
    ("mode", "allowed", "files", "commands"),
    [
        ("acceptEdits", None, ANY, ANY),
        ("acceptEdits", ["Bash(npm test:*)"], ANY, ("npm test:*",)),
        ("acceptEdits", ["Read, Grep"], (), ()),
        ("acceptEdits", [], (), ()),
        ("acceptEdits", ["Edit(docs/**) Bash"], ("docs/**",), ANY),
        ("plan", ["Edit", "Bash"], (), ()),
        ("default", None, (), ()),
        ("dontAsk", ["Bash(make)"], (), ("make",)),
    ],
)
def test_the_mode_and_the_list_are_honoured(mode, allowed, files, commands):
    assert Permissions.of(mode, allowed, confined=True) == Permissions(files, commands)


def test_without_a_sandbox_a_command_needs_the_authors_word():
    cases = [("acceptEdits", None), ("acceptEdits", ["Bash"]), ("bypassPermissions", None)]
    assert [Permissions.of(*case, confined=False).commands for case in cases] == [(), ANY, ANY]


def test_an_allowed_command_cannot_carry_another():
    permissions = Permissions(commands=("npm test:*", "git diff *", "make"))
    fine = ["npm test", "npm test -- -k 'a b'", "make && git diff HEAD 2>&1", "git diff\nmake"]
    hidden = [
        "npm tests",
        "make all",
        "make; rm a",
        "make | sh",
        "make\nrm a",
        "make &rm a",
        "npm test $(rm a)",
        "npm test `rm a`",
    ]
    hidden += [
        "make > a",
        "git diff >a",
        "npm test 'a",
        "(rm a)",
        "",
        "npm test # \nrm a",
        "X=1 make",
        "npm test <(rm a)",
    ]
    assert [line for line in (*fine, *hidden) if permissions.may_run(line)] == fine


def test_it_reads_searches_and_edits_keeping_line_ends(toolbox):
    assert do(toolbox, "<read>./src/shop/cart.py:8-8</read>") == "def shipping(total):\n"
    assert "src/shop/cart.py:9: return 0 if" in do(toolbox, "<search>499</search>")
    assert "tests/test_cart.py" in do(toolbox, "<list>.</list>")
    assert "For more, read :" in do(toolbox, "<read>tests/test_cart.py</read>", 220)
    do(toolbox, f"{edit('dos.txt', 'b', 'c')}\n{edit('old.py', 'x = 1', 'x = 2')}")
    assert (changed(toolbox), (toolbox.worktree.root / "dos.txt").read_bytes()) == (
        ["dos.txt", "old.py"],
        b"a\r\nc\r\n",
    )
    assert TOKEN not in do(toolbox, "<read>old.py</read>\n<run>cat old.py</run>\n<search>KEY</search>")


def test_what_may_not_be_read_or_written_is_refused(toolbox):
    places = ("../a", "/tmp/a", ".git/config", ".github/a.yml", "CLAUDE.md", ".loopflow/loops/a.yaml", "build/a", "src")
    for action in (
        *(write(path, "a\n") for path in places),
        *(f"<read>{path}</read>" for path in (".env", "../a", ".git", "nothing")),
        write("a.py", f"KEY = '{leaks.MARKER}'\n"),
        edit("dos.txt", "absent", "c"),
    ):
        assert do(toolbox, action).startswith("Not done"), action
    assert changed(toolbox) == []


def test_a_command_sees_the_work_as_a_diff_and_its_own_changes_are_kept(toolbox):
    do(toolbox, write("new.py", "a = 1\n"))
    assert "+a = 1" in do(
        toolbox, "<run>git diff; mkdir build; echo 1 >build/out; rm dos.txt; touch b.py .coverage</run>"
    )
    assert do(toolbox, "<run>cat build/out; exit 4</run>") == "1\n[exit 4]"
    assert changed(toolbox) == ["b.py", "dos.txt", "new.py"]


@pytest.mark.parametrize(
    "command",
    [
        "echo a >CLAUDE.md",
        "echo a >>.gitignore",
        "ln -s /etc/passwd link",
        "rm dos.txt; mkfifo dos.txt",
        "git init -q inner",
        "truncate -s 30M large",
        f"echo {TOKEN} >key.txt",
    ],
)
def test_what_an_edit_may_not_do_is_undone_after_a_command(toolbox, command):
    assert "[Undone:" in do(toolbox, f"<run>{command}; touch fine.py</run>")
    assert (changed(toolbox), Snapshot.of(toolbox.worktree.git).tree()) == (["fine.py"], toolbox.tree)


def test_limits_on_files_hold_for_commands_too(toolbox):
    toolbox.permissions = Permissions(("*.md",), ANY)
    toolbox.worktree = replace(toolbox.worktree, scope=("docs/",))
    do(toolbox, "<run>mkdir docs; touch a.md docs/a.md docs/a.py; rm src/shop/cart.py</run>")
    assert (changed(toolbox), do(toolbox, "<read>src/shop/cart.py</read>")) == (["docs/a.md"], CART)


def test_a_trusted_step_may_write_ci_files_and_never_the_settings(toolbox):
    toolbox.permissions = Permissions.of("bypassPermissions", None, confined=True)
    do(toolbox, "\n".join(write(path, "a\n") for path in (".github/a.yml", "loopdev.toml", ".loopflow/loops/a.yaml")))
    assert changed(toolbox) == [".github/a.yml"]


def test_a_submodule_is_there_for_commands_and_stays_as_it_is_pinned(repo, tmp_path):
    inner = Repo.create(tmp_path / "inner", {"lib.txt": "shared"})
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", str(inner.root), "vendor")
    repo.commit({})
    with Worktree.open(git := Git(repo.root), "HEAD", "w") as worktree:
        toolbox = Toolbox(
            worktree, Project.find(git, Settings()), Permissions(ANY, ANY), tmp_path / "inner", worktree.tree()
        )
        assert do(toolbox, "<run>cat vendor/lib.txt; touch a vendor/b</run>") == "shared\n[exit 0]"
        assert (do(toolbox, write("vendor/c", "c\n")).startswith("Not done"), changed(toolbox)) == (True, ["a"])


def test_a_long_history_fits_its_room_and_keeps_the_latest_result():
    taken = [
        Turn(said=f"note {n}\n<read>f{n}</read>", done=(Done(action=f"read f{n}", result=f"<{n}>" * 800),), tree="")
        for n in range(200)
    ]
    told = "".join(map(str, history.exchanges(taken, 300, 20_000)))
    assert (len(told) < 21_000, "<199>" * 800 in told, "<100>" in told, "You did: read f190" in told) == (
        True,
        True,
        False,
        True,
    )


def test_a_history_only_grows_but_for_a_few_compactions():
    taken = [
        Turn(said=f"<read>f{n}</read>", done=(Done(action="read", result="x" * 1000),), tree="") for n in range(60)
    ]
    told = [history.exchanges(taken[:count], 100, 20_000) for count in range(61)]
    rewritten = [after for before, after in pairwise(told) if after[: len(before)] != before]
    assert 0 < len(rewritten) <= 6


def test_a_file_is_moved_or_deleted_under_the_same_policy(toolbox):
    assert do(toolbox, "<move>dos.txt -> docs/new name.txt</move>\n<delete>old.py</delete>") == "Done.\nDone."
    assert (toolbox.worktree.root / "docs/new name.txt").read_bytes() == b"a\r\nb\r\n"
    tree = toolbox.tree
    assert {"dos.txt", "old.py"}.isdisjoint(toolbox.worktree.git.files(tree))
    for refused in (
        *("<delete>.env</delete>", "<delete>src</delete>", "<delete>absent</delete>", "<move>pyproject.toml</move>"),
        *(f"<move>pyproject.toml -> {to}</move>" for to in ("../out", "build/a", "AGENTS.md", "src/shop/cart.py")),
    ):
        assert (do(toolbox, refused).startswith("Not done"), toolbox.tree) == (True, tree), refused


def test_loopdevs_own_settings_are_safe_in_pyproject_too(toolbox):
    assert "Undone: [tool.loopdev]" in do(
        toolbox, "<run>printf '[tool.loopdev]\\nscore = 1\\n' >> pyproject.toml</run>"
    )
    assert "Not done: [tool.loopdev]" in do(
        toolbox, edit("pyproject.toml", "[project]", "tool.loopdev.score = 1\n[project]")
    )
    assert do(toolbox, edit("pyproject.toml", 'version = "1"', 'version = "2"')).startswith("Done")


def test_an_action_that_is_written_twice_in_a_row_is_done_once():
    said = parse("<run>a</run>\nSo:\n<run>a</run>\n<run>b</run>\n<run>a</run>")
    assert [action.target for action in said.actions] == ["a", "b", "a"]
