#!/usr/bin/env python3
"""Store runs and a queue as a release leaves them, each with its repository, for tests/test_upgrade.py.

    git archive --prefix=release/ 8307f8c | tar -x -C /tmp
    scripts/make_samples.py /tmp/release tests/samples/release-8307f8c

The release runs on this interpreter's packages, against the stand-in, with a new home and a dummy key. Each sample is
an archive of a git bundle and the checkout's files. `expected.json` has what the release itself said of each.
"""

import argparse
import importlib
import json
import os
import socket
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[1]))
backlog, loops, prose, repo, script, standin = (
    importlib.import_module(f"tests.support.{name}")
    for name in ("backlog", "loops", "prose", "repo", "script", "standin")
)

HOME = "/home/user"  # in a stored sample, for the folder that held the checkout
LOOSE = "refs/loose/"  # a bundle holds only what a ref reaches, and a ledger may name more
CLOSED = "http://127.0.0.1:1"
SHOWN = ("run", "outcome", "reason", "iterations", "spent_usd", "budget_usd", "branch", "commit", "diff")
REFUSED = standin.Reply("invalid x-api-key", status=401, error="authentication_error")
LOOP = """\
name: mend
worktree: false
steps:
  - id: fix
    prompt: Mend the tests.
  - id: note
    prompt: Note the repair.
  - id: verify
    gate: true
    prompt: Check the repair.
"""
UNCOMMITTED = {
    "src/shop/cart.py": "# Not committed yet.\n" + loops.BROKEN,
    "NOTES.txt": "To do\r\nShipping is wrong\r\n",
    ".loopflow/loops/mend.yaml": LOOP,
}
FIX = [loops.MEND + "\n" + loops.write("FIXED.md", "The threshold.\n"), "Mended."]
NOTE = [loops.edit("NOTES.txt", "Shipping is wrong", "Shipping is right"), "Noted."]


@dataclass(frozen=True)
class Release:
    """Its command line, in a new shop."""

    shop: Any
    server: Any
    env: dict[str, str]

    def python(self, *args: object) -> subprocess.CompletedProcess[str]:
        command = [sys.executable, *map(str, args)]
        return subprocess.run(
            command, cwd=self.shop.root, env=self.env, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )

    def __call__(self, *args: object) -> Any:
        ran = self.python("-m", "loopdev", *args, "--json")
        assert ran.returncode in (0, 1, 3) and "Traceback" not in ran.stderr, ran.stderr
        return json.loads(ran.stdout)

    def run(self, outcome: str, answers: Any, *args: object) -> dict[str, Any]:
        self.server.answer = answers
        ended = self(*args)
        assert ended["outcome"] == outcome, ended
        shown = self("show")
        return {key: shown[key] for key in SHOWN}


def feature_ready(old: Release) -> dict[str, Any]:
    return old.run("ready", script.Script(), "--budget", 2, script.FEATURE)


def feature_before_code(old: Release) -> dict[str, Any]:
    return old.run("not_verified", script.Script(code=REFUSED), "--budget", 2, script.FEATURE)


def feature_before_review(old: Release) -> dict[str, Any]:
    return old.run("not_verified", script.Script(review=REFUSED), "--budget", 2, script.FEATURE)


def loop(old: Release, outcome: str, note: object) -> dict[str, Any]:
    old.shop.commit({"src/shop/cart.py": loops.BROKEN})
    old.shop.write(UNCOMMITTED)
    return old.run(outcome, script.Script(fix=FIX, note=note, verify=loops.PASS), "loop", "run", "mend")


def loop_stopped(old: Release) -> dict[str, Any]:
    return loop(old, "not_verified", REFUSED)


def loop_ready(old: Release) -> dict[str, Any]:
    return loop(old, "ready", NOTE)


def write_stopped(old: Release) -> dict[str, Any]:
    old.shop.commit({"notes.md": prose.NOTES, "refs.bib": prose.BIB})
    answers = prose.prose(revise=[prose.revising(prose.VAGUE, prose.CLEARER), REFUSED])
    return old.run("not_verified", answers, "write", "notes.md", prose.BRIEF, "--budget", 2)


def understand_stopped(old: Release) -> dict[str, Any]:
    old.shop.write({"notes.md": "Cents stay whole.\n"})
    answers = script.Script(understand=["Paid for, and of no use.", REFUSED])
    return old.run("not_verified", answers, "understand", script.FEATURE, "--context", "notes.md")


def queue(old: Release) -> dict[str, Any]:
    """Job 1 is ready, job 2 stopped after one wrong try, and job 3 has not started."""

    def add(n: int) -> None:
        old("queue", "add", "--budget", "0.50", *backlog.SONNET, *backlog.flags(old.shop, n))

    def failing(n: int, attempt: int) -> Any:
        return None if n == 1 else standin.Reply(backlog.code(n, 0)) if attempt == 1 else REFUSED

    old.server.answer = backlog.Coders(failing)
    add(1)
    add(2)
    old("queue", "work", "--budget", 2, "--jobs", 1)
    add(3)
    status = old("queue", "status")
    assert backlog.states(status) == ["ready", "not_verified", "queued"], status
    return {key: status[key] for key in ("budget_usd", "spent_usd", "jobs")}


SAMPLES = (
    feature_ready,
    feature_before_code,
    feature_before_review,
    loop_stopped,
    loop_ready,
    write_stopped,
    understand_stopped,
    queue,
)


def files_of(root: Path) -> list[Path]:
    """The checkout's, and what loopdev keeps in the git folder."""
    kept = [*root.glob(".git/loopdev/**/*"), root / ".git/info/exclude"]
    found = [path for path in root.rglob("*") if path.relative_to(root).parts[0] != ".git"]
    return sorted(path for path in (*found, *kept) if path.is_file())


def replaced(data: bytes, names: Mapping[str, str]) -> bytes:
    for old, new in names.items():
        data = data.replace(old.encode(), new.encode())
    return data


def rewrite(root: Path, names: Mapping[str, str]) -> None:
    """Replace these texts in every file, and in every cell of a database."""

    def cell(value: str | bytes | float | None) -> str | bytes | float | None:
        if isinstance(value, str):
            return replaced(value.encode(), names).decode()
        return replaced(value, names) if isinstance(value, bytes) else value

    for path in root.glob(".git/loopdev/*.db"):
        with closing(sqlite3.connect(path, isolation_level=None)) as db:
            db.create_function("cell", 1, cell)
            columns = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'"
            for table, column in db.execute(columns).fetchall():
                db.execute(f'UPDATE "{table}" SET "{column}" = cell("{column}") WHERE "{column}" != cell("{column}")')
            db.execute("VACUUM")  # or the old texts stay in its free pages
    for path in files_of(root):
        if path.suffix != ".db":
            path.write_bytes(replaced(path.read_bytes(), names))


def pack(shop: Any, archive: Path, private: Mapping[str, str]) -> None:
    def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid, member.gid, member.uname, member.gname, member.mtime = 0, 0, "", "", 0
        return member

    for line in shop.git("fsck", "--dangling", "--no-reflogs").splitlines():
        name = line.split()[-1]
        shop.git("update-ref", LOOSE + name, name)
    shop.git("bundle", "create", bundle := shop.root.with_name("shop.bundle"), "--all")
    rewrite(shop.root, private)
    objects = shop.git("cat-file", "--batch-all-objects", "--batch-check").splitlines()
    texts = [shop.git("cat-file", "-p", line.split()[0]).encode() for line in objects]
    texts += [path.read_bytes() for path in files_of(shop.root)]
    assert not (left := [name for name in private if any(name.encode() in text for text in texts)]), left
    with tarfile.open(archive, "w:xz") as tar:
        tar.add(bundle, bundle.name, filter=anonymous)
        for path in files_of(shop.root):
            tar.add(path, str(path.relative_to(shop.root.parent)), filter=anonymous)


def unpack(archive: Path, folder: Path) -> Any:
    """The sample's repository, as if the release had run in `folder`."""
    with tarfile.open(archive) as tar:
        for member in tar:
            (path := folder / member.name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes((tar.extractfile(member) or sys.exit(f"{member.name} is no file")).read())
    shop = repo.Repo(folder / "shop")
    shop.git("init", "-q", "-b", "main")
    shop.git("fetch", "-q", "--update-head-ok", folder / "shop.bundle", "refs/*:refs/*")
    for name in shop.git("for-each-ref", "--format=%(refname)", LOOSE).split():
        shop.git("update-ref", "-d", name)
    rewrite(shop.root, {HOME: str(folder)})
    shop.git("reset", "-q")
    return shop


def make(sample: Callable[[Release], dict[str, Any]], source: Path, archive: Path) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as temporary, standin.StandIn(script.Script()) as server:
        home = Path(temporary).resolve()
        (home / "tmp").mkdir()
        env = {"PATH": os.environ["PATH"], "HOME": str(home), "TMPDIR": str(home / "tmp"), "LANG": "C.UTF-8"}
        env |= {"http_proxy": CLOSED, "https_proxy": CLOSED, "no_proxy": "127.0.0.1", "GIT_CONFIG_NOSYSTEM": "1"}
        env |= {"PYTHONPATH": str(source), "PYTHONDONTWRITEBYTECODE": "1", **server.env}
        old = Release(repo.Repo.create(home / "shop", repo.SHOP), server, env)
        running = old.python("-c", "import loopdev; print(loopdev.__file__)").stdout.strip()
        if Path(running) != source / "loopdev/__init__.py":
            sys.exit(f"{source} is not the source of a release: loopdev comes from {running}")
        said = sample(old)
        private = {
            str(home): HOME,
            sys.prefix: "/opt/venv",
            f"{sys.base_prefix}/lib": "/opt/python/lib",
            str(source): "/opt/loopdev",
            f"{socket.gethostname()}-": "host-",
            f"at {socket.gethostname()}:": "at host:",
        }
        pack(old.shop, archive, private)
        return dict(json.loads(replaced(json.dumps(said).encode(), private)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", type=Path, help="the folder that holds the release's `loopdev` package")
    parser.add_argument("into", type=Path, help="the folder for the samples")
    args = parser.parse_args()
    args.into.mkdir(parents=True, exist_ok=True)
    expected = {}
    for sample in SAMPLES:
        print(name := sample.__name__.replace("_", "-"), flush=True)
        expected[name] = make(sample, args.source.resolve(), args.into / f"{name}.tar.xz")
    (args.into / "expected.json").write_text(json.dumps(expected, indent=2) + "\n")


if __name__ == "__main__":
    main()
