from dataclasses import dataclass, field

from loopdev.engine.loop import converge
from loopdev.scorer.progress import Standing
from loopdev.scorer.stop import Limits, Outcome


@dataclass
class Job:
    standings: list
    starts: list = field(default_factory=list)
    bests: list = field(default_factory=list)

    def obstacle(self, number):
        return None

    def attempt(self, number, start):
        self.starts.append(start)
        return number

    def passed(self, current):
        return False

    def regressed(self, current, previous):
        return False

    def compare(self, current, best):
        return self.standings[current - 1]

    def record(self, number, current, standing, *, best):
        self.bests += [number] * best


def test_a_tie_is_built_on_and_a_worse_attempt_is_not():
    job = Job([Standing.BETTER, Standing.TIE, Standing.WORSE, Standing.BETTER, *[Standing.WORSE] * 3])
    assert converge(job, Limits(patience=3)) is Outcome.PLATEAU
    assert (job.starts, job.bests) == ([None, 1, 2, 2, 4, 4, 4], [1, 4])


def test_a_job_that_cannot_compare_never_plateaus():
    assert converge(Job([None] * 6), Limits(max_iters=6, patience=1)) is Outcome.MAX_ITERS
