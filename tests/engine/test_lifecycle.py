"""A kind of job that loopdev has never seen needs one class and one line in the registry."""

import sys
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace

import pytest

from loopdev import jobs
from loopdev.engine import ending, lifecycle
from loopdev.engine.kind import JobKind
from loopdev.engine.loop import converge
from loopdev.engine.scoring import Attempt, VerdictJob, decided, limits_of
from loopdev.ledger.events import Options
from loopdev.router.consult import Asker
from loopdev.router.models import Role
from loopdev.router.prompt import Prompt
from loopdev.scorer.progress import Scored
from loopdev.scorer.report import Report
from loopdev.scorer.score import Policy
from loopdev.settings import Settings
from tests.support.standin import Reply


class GuessOptions(Options):
    word: str


@dataclass
class GuessJob(VerdictJob):
    models: Asker
    word: str

    def attempt(self, number, start):
        guess = self.models.ask(f"guess/{number}", Role.CODE, Prompt("Guess.", f"Try {number}."), str.strip)
        reasons = () if guess == self.word else ("it is another word",)
        return Attempt(guess, None, decided(Scored.of(Report(), Policy()), reasons))


@dataclass
class GuessKind(JobKind):
    name = "guess"

    stored: GuessOptions

    @classmethod
    def from_ledger(cls, folder, here, *, foreign=False):
        started = folder.ledger.started
        return cls(started.task, started.budget_usd, Settings(max_iters=1), here, (), GuessOptions.of(started))

    def options(self):
        return self.stored.to_json()

    def roles(self):
        return [Role.CODE]

    @cached_property
    def job(self):
        return GuessJob(self.folder, Asker(self.router), self.stored.word)

    def work(self):
        return converge(self.job, limits_of(self.settings, self.folder.ledger))

    def ending(self, outcome, reason):
        return ending.ended(self.folder, self.router, outcome, reason, (), ["loopdev", "show"])


@pytest.fixture
def kind(monkeypatch, server):
    monkeypatch.setitem(sys.modules, "guessing", SimpleNamespace(GuessKind=GuessKind))
    monkeypatch.setitem(jobs.KINDS, "guess", "guessing:GuessKind")
    server.answer = lambda request: Reply(["pear", "plum"][request.number])
    return GuessKind("Guess a fruit", Decimal(0), Settings(max_iters=1), Path.cwd(), (), GuessOptions(word="plum"))


def test_a_new_kind_starts_resumes_and_replays(kind, loopdev, server):
    assert lifecycle.start(kind).ledger.ended.outcome == "max_iters"
    resumed = loopdev("resume", "--max-iters", 2, "--json").json
    assert (resumed["outcome"], resumed["iterations"], len(server.requests)) == ("ready", 2, 2)
    replayed = loopdev("replay", "--json").json
    assert (replayed["reproduced"], len(replayed["replayed"]), len(server.requests)) == (True, 2, 2)


def test_a_new_kind_has_a_dry_run(kind, server):
    (request,) = lifecycle.dry_run(kind).requests
    assert ("Try 1." in request.prompt, server.requests, list(Path.cwd().iterdir())) == (True, [], [])


def test_a_run_whose_work_fails_still_ends(kind, monkeypatch):
    monkeypatch.setattr(GuessJob, "attempt", lambda *_: 1 / 0)
    ended = lifecycle.start(kind).ledger.ended
    assert (ended.outcome, "ZeroDivisionError" in ended.reason) == ("not_verified", True)


def test_a_run_of_an_unknown_kind_is_refused(kind, loopdev, monkeypatch):
    lifecycle.start(kind)
    monkeypatch.delitem(jobs.KINDS, "guess")
    ran = loopdev("resume")
    assert (ran.code, "no job of the kind 'guess'" in ran.err) == (2, True)


@pytest.mark.parametrize("name", jobs.KINDS)
def test_each_kind_is_registered_under_its_own_name(name):
    assert jobs.kind_named(name).name == name


@pytest.mark.parametrize(
    ("error", "code", "outcome"), [(OSError, 3, "not_verified"), (KeyboardInterrupt, 130, "interrupted")]
)
def test_the_review_of_a_check_ends_in_its_ledger(loopdev, repo, server, monkeypatch, error, code, outcome):
    def review(*_, **__):
        raise error

    repo.write({"README.md": "A shop.\n"})
    monkeypatch.setattr("loopdev.reviewers.panel.review", review)
    assert loopdev("check", "--base", "main", "--budget", 1).code == code
    assert loopdev("show", "--json").json["outcome"] == outcome
