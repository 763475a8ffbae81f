"""Each kind of sandbox, for real. Everything that a command tries is on files and sockets that the test made."""

import json
import socket
import sys
from pathlib import Path

import pytest

from loopdev.errors import BadInput
from loopdev.languages.project import Project
from loopdev.settings import Settings
from loopdev.workspace import conda, process, sandbox
from loopdev.workspace.git import Git
from loopdev.workspace.sandbox import bubblewrap, landlock, seatbelt
from loopdev.workspace.sandbox.access import Access
from loopdev.workspace.scratch import scratch_folder
from loopdev.workspace.worktree import Worktree
from tests.support.prose import PAPER
from tests.support.repo import RIGHT
from tests.support.script import Script, fenced

TRIES = """
import asyncio, json, multiprocessing, os, socket, subprocess, sys, tempfile
def works(action):
    try:
        action()
    except (OSError, MemoryError, subprocess.CalledProcessError):
        return False
    return True
def shell(line):
    subprocess.run(line, shell=True, check=True, stdout=subprocess.DEVNULL)
port, home, checkout, agent, pid = sys.argv[1:]
print(json.dumps({
    "network": works(lambda: socket.create_connection(("127.0.0.1", int(port)), 2)),
    "agent's socket": works(lambda: socket.socket(socket.AF_UNIX).connect(agent)),
    "read home": works(lambda: open(home + "/credentials").read()),
    "list home": works(lambda: "credentials" in os.listdir(home) or open("")),
    "empty a file at home": works(lambda: os.truncate(home + "/thesis", 0)),
    "read through a link": works(lambda: (os.symlink(home + "/credentials", "link"), open("link").read())),
    "read checkout": works(lambda: open(checkout + "/.env").read()),
    "read git config": works(lambda: open(checkout + "/.git/config").read()[0:1] or open("")),
    "read a filter's key": works(lambda: open(checkout + "/.git/key").read()),
    "read loopdev's variables": works(lambda: open(f"/proc/{pid}/environ").read()),
    "write git folder": works(lambda: open(checkout + "/.git/HEAD", "a")),
    "write environment": works(lambda: open(sys.prefix + "/pyvenv.cfg", "a")),
    "take memory": works(lambda: bytearray(400_000_000)),
    "see key": "ANTHROPIC_API_KEY" in os.environ,
    "write worktree": works(lambda: (open("out.txt", "w"), os.replace("out.txt", "src/out.txt"))),
    "write a temporary file": works(tempfile.mkstemp),
    "read the history": works(lambda: shell("git log -1 && git status && git diff HEAD >/dev/stderr")),
    "use asyncio and a lock": works(lambda: (asyncio.run(asyncio.sleep(0)), multiprocessing.Lock())),
}))
"""
EVERYDAY = {"write worktree", "write a temporary file", "read the history", "use asyncio and a lock"}


@pytest.fixture
def only(monkeypatch):
    """As on a machine where no other kind works."""

    def allow(kind):
        for name, module in (("bubblewrap", bubblewrap), ("landlock", landlock)):
            if name != kind:
                monkeypatch.setattr(module, "problem", lambda name=name: f"{name} is refused")
        sandbox._detect.cache_clear()
        if kind and sandbox.detect()[0] != kind:
            pytest.skip(sandbox.detect()[1])

    yield allow
    sandbox._detect.cache_clear()


@pytest.fixture
def worktree(repo):
    with Worktree.open(Git(repo.root), "HEAD", "test") as opened:
        yield opened


@pytest.mark.parametrize("kind", ["bubblewrap", "landlock", None])
def test_the_sandbox_stops_what_works_without_it(repo, worktree, isolated, monkeypatch, only, kind):
    only(kind)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
    for name in ("credentials", "thesis"):
        (isolated / name).write_text("x")
    repo.write({".env": "x", ".git/key": "x"})
    project = Project.find(Git(repo.root), Settings(sandbox=bool(kind), memory_mb=200))
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        scratch_folder() as elsewhere,
        socket.create_server(str(elsewhere / "agent"), family=socket.AF_UNIX),
        scratch_folder() as scratch,
        process.started(["sleep", "60"], elsewhere, None, None, *[(elsewhere / "log").open("wb")] * 2) as other,
    ):
        places = (listener.getsockname()[1], isolated, repo.root, elsewhere / "agent", other.pid)
        done = project.run([sys.executable, "-c", TRIES, *map(str, places)], worktree.root, scratch, timeout=30)
    results = json.loads(done.stdout)
    allowed = EVERYDAY if kind else results.keys() - {"see key", "take memory"}
    assert {name for name, worked in results.items() if worked} == allowed, done.tail
    assert any("NO SANDBOX" in notice for notice in project.notices) is not bool(kind)


@pytest.mark.parametrize("kind", ["bubblewrap", "landlock"])
def test_a_command_cannot_aim_our_git_at_settings_of_its_own(repo, worktree, only, kind):
    only(kind)
    pointer, tree = (worktree.root / ".git").read_bytes(), worktree.tree()
    with scratch_folder() as scratch:
        Project.find(Git(repo.root), Settings()).run(
            ["sh", "-c", "rm .git; git init -q"], worktree.root, scratch, timeout=30
        )
    assert (worktree.root / ".git").read_bytes() == pointer
    (worktree.root / ".git").write_text("gitdir: nowhere\n")  # as it may be while a command runs
    assert worktree.tree() == tree


def test_landlock_hides_a_checkout_inside_a_folder_that_can_be_read(tmp_path, only):
    only("landlock")
    for name in ("tools/tool", "shop/.env", "shop/.venv/module"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"{name}\n")
    (tmp_path / "shortcut").symlink_to("shop")
    wrapper = landlock.wrapper(Access((tmp_path, tmp_path / "shop/.venv"), (tmp_path / "shop",), ()))
    done = process.run(
        [*wrapper, "/bin/cat", "tools/tool", "shop/.env", "shortcut/.env", "shop/.venv/module"], tmp_path, timeout=30
    )
    assert done.stdout.split() == [b"tools/tool", b"shop/.venv/module"]


def test_seccomp_closes_what_an_old_landlock_leaves_open(tmp_path, only):
    only("landlock")
    (tmp_path / "thesis").write_text("mine")
    code = """
import os, socket
from loopdev.workspace.sandbox.landlock_exec import restrict_calls
restrict_calls(2)
for attempt in (
    lambda: socket.socket(socket.AF_UNIX),
    lambda: socket.socketpair(type=socket.SOCK_DGRAM),
    lambda: os.truncate("thesis", 0),
    lambda: os.open("thesis", os.O_RDONLY | os.O_TRUNC),
    lambda: os.kill(-1, 0),  # the signal 0 only asks
    socket.socketpair,
    lambda: open("new", "w"),
):
    try:
        attempt()
        print(True)
    except OSError:
        print(False)
"""
    done = process.run([sys.executable, "-c", code], tmp_path, timeout=30)
    assert (done.stdout.split(), (tmp_path / "thesis").read_text()) == ([b"False"] * 5 + [b"True"] * 2, "mine")


def test_without_bubblewrap_a_models_code_is_confined_and_the_run_ends_ready(quick_run, isolated, only, server):
    only("landlock")
    (netrc := isolated / ".netrc").write_text("machine example.invalid login me")
    nosy = f"def discounted(total):\n    raise ValueError(open({str(netrc)!r}).read())\n"
    ran = quick_run(script=Script(code=[fenced(nosy)] * 2 + [fenced(RIGHT)]))
    sent = "".join(request.text for request in server.requests)
    assert (ran.code, "PermissionError" in sent, "login me" in sent) == (0, True, False)


@pytest.mark.parametrize("command", ["run", "check", "loop", "queue", "write"])
def test_with_no_sandbox_nothing_runs_and_the_fix_is_named(loopdev, repo, server, only, monkeypatch, command):
    only(None)
    monkeypatch.setattr("loopdev.prose.tex.program", lambda: "latexmk")
    repo.write({".loopflow/loops/a.yaml": "name: a\nsteps: [{id: a, run: touch ran}]", "a.tex": PAPER})
    words = {
        "run": ["add a discount"],
        "check": ["--base", "main"],
        "loop": ["run", "a"],
        "queue": ["work"],
        "write": ["a.tex", "shorten it"],
    }
    ran = loopdev(command, *words[command], "--budget", 1)
    assert (ran.code, server.requests, Path("ran").exists()) == (2, [], False)
    assert all(text in ran.err for text in ("there is no sandbox", "To get one, type: ", "sandbox = false"))


@pytest.mark.parametrize("download_fails", [False, True])
def test_setup_gets_bubblewrap_and_landlock_serves_if_it_cannot(loopdev, monkeypatch, only, download_fails):
    only("landlock")
    asked = []

    def install(package):
        asked.append(package)
        if download_fails:
            raise BadInput("cannot get bubblewrap from conda-forge: offline.")

    monkeypatch.setattr(bubblewrap, "program", lambda: None)
    monkeypatch.setattr(conda, "install", install)
    ran = loopdev("setup", "--sandbox")
    assert (ran.code, asked, ran.out, "offline" in ran.err) == (
        0,
        ["bubblewrap"],
        "The sandbox is landlock.\n",
        download_fails,
    )


@pytest.mark.live
def test_the_bubblewrap_of_conda_forge_works(loopdev, monkeypatch, tmp_path, only):
    only("bubblewrap")
    (tmp_path / "true").symlink_to("/bin/true")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert loopdev("setup", "--sandbox").out == "The sandbox is bubblewrap.\n"
    assert Path(bubblewrap.program()).is_relative_to(Path.home())


def test_the_macos_profile_denies_before_it_allows(tmp_path):
    access = Access((tmp_path / "venv",), (tmp_path / 'my "shop"',), (tmp_path / "tree",))
    rules = seatbelt.profile(access, tmp_path / "tree").splitlines()
    assert "(deny network*)" in rules[0]
    assert rules[2] == f'(deny file-read-data (subpath "{Path.home().resolve()}") (subpath "{tmp_path}/my \\"shop\\""))'
    assert rules[3].startswith(f'(allow file-read-data (subpath "{tmp_path}/venv")')
    assert rules[-1] == f'(deny file-write* (subpath "{tmp_path}/tree/.git"))'
