"""A real default run, played again: samples/recorded/replies holds what a model wrote from the prompts alone."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.repo import Repo
from tests.support.script import stage_of
from tests.support.standin import Reply

RECORDED = Path(__file__).parents[2] / "samples" / "recorded"
FEATURE = (
    "Let a tab be split between a number of people, with an optional tip in percent, "
    "so that the shares differ by at most a cent and add up exactly."
)


@pytest.mark.slow
def test_the_recorded_run_still_ends_ready(loopdev, server, tmp_path, monkeypatch):
    repo = Repo.create(tmp_path / "tab", json.loads((RECORDED / "project.json").read_text()))
    monkeypatch.chdir(repo.root)
    replies = sorted((RECORDED / "replies").iterdir())
    server.answer = lambda request: Reply(replies[request.number].read_text(), thinking=1000)
    ran = loopdev("--budget", "2.00", "--score", "90", "--json", FEATURE)
    assert [stage_of(request) for request in server.requests] == [reply.stem.partition("-")[2] for reply in replies]
    assert (ran.code, server.bill < 0.22) == (0, True)
    repo.git("switch", "-q", ran.json["branch"])
    code = "import tab; t = tab.Tab(); t.add('soup', 1000); print(sorted(t.split(3, 10)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[366, 367, 367]\n"
    assert "split" in Path("CHANGELOG.md").read_text()
