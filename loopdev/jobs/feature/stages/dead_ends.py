"""What the coder's conversations have tried in a run, so that no failure is paid for twice."""

from collections import Counter
from dataclasses import dataclass, field

from loopdev.agent.tools import clipped
from loopdev.editing.repomap import section
from loopdev.jobs.feature.stages.candidates import Failure
from loopdev.jobs.feature.stages.code_request import push_back
from loopdev.router.backends.interface import Effort
from loopdev.router.models import Model

MAX_TOLD = 3  # conversations


@dataclass(frozen=True)
class Tried:
    """One conversation. `words` are its last reply, if that did nothing."""

    model: Model
    is_free: bool
    used_tools: bool
    words: str
    diff: str
    before: Failure
    after: Failure

    def __str__(self) -> str:
        result = "The failure stayed the same." if self.before == self.after else "Another failure followed."
        change = (
            f"{self.model} made this change. {result}\n{self.diff}" if self.diff else f"{self.model} changed nothing."
        )
        return f"{change}\nIt said: {self.words}" if self.words else change


@dataclass
class Tries:
    """A resumed run builds it up again as it passes by."""

    failed: list[Tried] = field(default_factory=list)
    diagnosed: set[Failure] = field(default_factory=set)
    paid_for: set[str] = field(default_factory=set)  # the situations that a paid model has been in
    _names: Counter[str] = field(default_factory=Counter)

    def next_key(self, iteration: int, name: str) -> str:
        """Such as `2/code-1`, by which `show --step` knows it."""
        self._names[key := f"{iteration}/{name}"] += 1
        return f"{key}-{self._names[key]}"

    @property
    def effort(self) -> Effort:
        """A first draft has low effort. Turns have more, and most once a paid model has failed in them."""
        return "medium" if all(each.is_free for each in self.failed) else "high"

    def lacks_tools(self, model: Model) -> bool:
        """Whether a free model has had its turns, and written no action in them."""
        own = [each for each in self.failed if each.model == model and each.is_free]
        return bool(own) and not any(each.used_tools for each in own)

    def is_dead_end(self) -> bool:
        """Whether the last conversation shows that a dearer model would get no further without a diagnosis."""
        *earlier, last = self.failed
        is_repeated = last.after in (last.before, *(each.after for each in earlier))
        return last.after not in self.diagnosed and bool(push_back(last.words) or (is_repeated and not last.is_free))

    def told(self, limit: int) -> str:
        latest = self.failed[-MAX_TOLD:]
        text = "\n\n".join(clipped(str(each), limit // len(latest)) for each in latest)
        return section("What was tried, and did not work", text) if text else ""
