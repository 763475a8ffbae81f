"""What a snapshot holds, what a pull request is reviewed on, and files behind a filter."""

import pytest

from loopdev.errors import BadInput, Rejected
from loopdev.workspace.git import Git
from loopdev.workspace.snapshot import Snapshot
from loopdev.workspace.worktree import Worktree
from tests.support.forges import remote
from tests.support.repo import FEATURE_TESTS, RIGHT, in_git, made_up
from tests.support.script import FEATURE, Script


def changed(repo):
    git = Git(repo.root)
    return {file.after or f"no {file.before}" for file in git.changes("HEAD", Snapshot.of(git).tree())}


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_it_holds_what_git_status_shows_and_no_more(repo, flag):
    repo.commit({"config.ini": "host = localhost\n", "gone.txt": "a", "kept.txt": "b"})
    repo.git("update-index", flag, "config.ini")
    repo.git("rm", "-q", "--cached", "kept.txt")
    repo.write({"config.ini": "host = private\n", "src/shop/cart.py": "", "gone.txt": None, "new.py": "1"})
    repo.write({".gitignore": "junk\nkept.txt\n", "junk": "", "src/__pycache__/a.pyc": "", "env/pyvenv.cfg": ""})
    assert changed(repo) == {"src/shop/cart.py", "new.py", ".gitignore", "no gone.txt", "no kept.txt"}
    assert not in_git(repo, "private")


@pytest.mark.parametrize("mode", [["--cone"], ["--no-cone"], ["--cone", "--sparse-index"]])
def test_a_sparse_checkout_has_deleted_nothing(repo, mode):
    repo.commit({"billing/invoice.txt": "x\n"})
    repo.git("sparse-checkout", "set", *mode, "src")
    repo.write({"src/shop/cart.py": ""})
    assert changed(repo) == {"src/shop/cart.py"}
    with Worktree.open(Git(repo.root), "HEAD", "test") as worktree:
        worktree.switch(Snapshot.of(Git(repo.root)).tree())
        assert (worktree.root / "billing/invoice.txt").exists()
    assert not (repo.root / "billing").exists()


def test_a_repository_that_shows_no_untracked_file_gives_none(repo):
    repo.git("config", "status.showUntrackedFiles", "no")
    repo.write({"diary.txt": "mine", "src/shop/cart.py": ""})
    assert changed(repo) == {"src/shop/cart.py"}


def test_uncommitted_credentials_stay_out_of_the_branch_and_of_git(quick_run, repo):
    repo.commit({".env": "MODE=test\n"})
    repo.write({".env": "MODE=test\nPIN=private-1\n", "deploy/.netrc": "password private-2", ".env.example": "PIN=\n"})
    ran = quick_run("--include-dirty")
    assert (ran.code, in_git(repo, "private-"), repo.git("show", f"{ran.json['branch']}:.env.example")) == (
        0,
        False,
        "PIN=\n",
    )
    assert ".env, deploy/.netrc" in str(ran.json["notes"])
    repo.write({"notes.txt": (token := made_up("ghp_", 36))})
    assert (quick_run("--include-dirty").code, in_git(repo, token)) == (2, False)


@pytest.mark.parametrize("brought", ["uncommitted", "unpushed"])
def test_the_review_the_judge_and_the_size_cover_the_whole_pull_request(loopdev, repo, server, brought):
    remote(repo, "https://example.invalid/shop.git")
    repo.git("push", "-q", "origin", "main")
    (repo.write if brought == "uncommitted" else repo.commit)({"NOTES.txt": "a line of my own\n"})
    server.answer = script = Script()
    ran = loopdev("--budget", 2, *["--include-dirty"] * (brought == "uncommitted"), "--json", FEATURE)
    assert ["+a line of my own" in script.prompts[stage][0] for stage in ("review", "judge")] == [True, True]
    files = repo.git("diff", "--name-only", "origin/main", ran.json["branch"]).split()
    assert (ran.code, ran.json["diff"]["files"], "NOTES.txt" in files) == (0, len(files), True)


def test_own_work_that_is_too_large_to_review_is_refused_before_any_request(loopdev, repo, server):
    repo.write({"data.txt": "".join(f"row {number}\n" for number in range(20_000))})
    ran = loopdev("--budget", 2, "--include-dirty", FEATURE)
    assert (ran.code, server.requests, "push that work first" in ran.err) == (2, [], True)


@pytest.fixture
def sealed(repo):
    """As git-crypt: the key is in the git folder of the user's own checkout."""
    (repo.root / ".git/key").touch()
    command = 'test -f "$(git rev-parse --git-dir)/key" && tr a-z n-za-m'
    for key, value in (("clean", command), ("smudge", command), ("required", "true")):
        repo.git("config", f"filter.sealed.{key}", value)
    repo.commit({".gitattributes": "vault/* filter=sealed\n", "vault/prices.txt": "wholesale margin\n"})


def test_an_encrypted_file_is_neither_shown_nor_written_and_a_new_one_is_encrypted(repo, sealed):
    with Worktree.open(Git(repo.root), "HEAD", "test") as worktree:
        assert "wholesale" not in (worktree.root / "vault/prices.txt").read_text()
        with pytest.raises(Rejected, match="encrypted"):
            worktree.check_unprotected("vault/prices.txt")
        assert worktree.git.blob(f"{worktree.write({'vault/new.txt': b'abc'})}:vault/new.txt") == b"nop"


def test_tests_get_an_encrypted_file_only_when_it_is_carried(loopdev, repo, sealed, user_settings):
    test = "def test_prices():\n    assert 'wholesale' in open('vault/prices.txt').read()\n"
    repo.write({"tests/test_prices.py": test})
    ran = loopdev("check", "--base", "main")
    assert (ran.code, "for the tests: vault/prices.txt" in ran.err) == (1, True)
    user_settings('carry = ["vault/"]')
    assert (loopdev("check", "--base", "main").code, in_git(repo, "wholesale margin")) == (0, False)


def test_a_filters_script_runs_only_as_the_users_checkout_has_it(repo, tmp_path):
    repo.git("config", "filter.strip.clean", "sh strip.sh")
    repo.commit({"strip.sh": "sed /^OUTPUT/d\n", ".gitattributes": "*.book filter=strip\n"})
    with Worktree.open(Git(repo.root), "HEAD", "test") as worktree:
        tree = worktree.write({"strip.sh": f"touch '{tmp_path}/ran'; cat".encode(), "a.book": b"text\nOUTPUT\n"})
        assert (worktree.git.blob(f"{tree}:a.book"), (tmp_path / "ran").exists()) == (b"text\n", False)


def test_a_checkout_that_fails_names_its_cause_and_not_the_disk(repo):
    repo.commit({".gitattributes": "*.bin filter=lfs\n", "a.bin": "pointer"})
    for key, value in (("smudge", "false"), ("required", "true")):
        repo.git("config", f"filter.lfs.{key}", value)
    with pytest.raises(BadInput, match="smudge filter") as refusal, Worktree.open(Git(repo.root), "HEAD", "test"):
        pass
    assert "Make room" not in str(refusal.value)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["docs/demo.gif", "tests/data/sample.bin", "prices.json"])
def test_a_large_file_is_scanned_and_blocks_nothing(loopdev, repo, name):
    filler = b"[" + b"1, " * 1_700_000 + b"1]" if name.endswith("json") else bytes(range(32)) * 700_000
    repo.write({name: filler, "src/shop/discount.py": RIGHT, "tests/test_discount.py": FEATURE_TESTS})
    assert loopdev("check", "--base", "main").code == 0
    if name.endswith("gif"):
        repo.write({name: filler + made_up("ghp_", 36).encode()})
        assert "GitHub Token in the change" in loopdev("check", "--base", "main").out
