"""The coder in turns: one rung reads, edits and runs in the sandbox, and the checks follow each change."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial

from loopdev import progress
from loopdev.agent import actions, turns
from loopdev.agent.actions import Action
from loopdev.agent.permissions import Permissions
from loopdev.agent.tools import CoderRules, Toolbox, clipped
from loopdev.editing import replacements, reply
from loopdev.editing.repomap import section
from loopdev.engine import failures
from loopdev.errors import Rejected
from loopdev.jobs.feature.context import Run, Work
from loopdev.jobs.feature.stages.candidates import Candidate, Search
from loopdev.jobs.feature.stages.code_request import CodeRequest, Unchanged, push_back, short_name
from loopdev.jobs.feature.stages.dead_ends import Tried, Tries
from loopdev.jobs.feature.stages.plan import is_writable
from loopdev.jobs.feature.stages.written import Progress
from loopdev.languages.intent import Intent
from loopdev.languages.registry import language_of
from loopdev.languages.test_ids import file_of
from loopdev.ledger.documents import Design, SelfReview, Unit
from loopdev.ledger.steps import Done, Turn
from loopdev.router.consult import Asker, Unanswered
from loopdev.router.models import Role
from loopdev.workspace.known_secrets import without_env
from loopdev.workspace.scratch import scratch_folder

MAX_BRIEF = 20_000  # characters
MAX_WASTED = 2  # turns that change nothing, or that end in a failure which the conversation has seen
MAX_OUTPUT = 3000  # characters of a planned command's output

_CHECKS = "the checks, which follow every change"
_NO_ACTION = "It had no action. Make your change with <edit> or <write>, exactly as shown under How to act."
_ENDING = "If a test or the task is itself wrong, let it be one line: PUSH BACK: why"


@contextmanager
def toolbox_for(run: Run, work: Work, units: Sequence[Unit], tree: str) -> Iterator[Toolbox]:
    """Without a sandbox, the coder runs no command of its own."""
    asked = Intent("\n\n".join((run.feature, *(unit.behaviour for unit in units))))
    generators = {unit.run: unit.file for unit in units if unit.run}
    rules = CoderRules(work.frozen.files, asked, run.tidied, generators, hides_history=bool(work.kept_back))
    permissions = Permissions(("*",), ("*",) if run.project.sandbox.kind else ())
    with scratch_folder() as scratch:
        yield Toolbox(run.worktree, run.project, permissions, scratch, tree, round(run.gate.suite.timeout()), rules)


def generate(run: Run, work: Work, key: str, unit: Unit, tree: str) -> Turn:
    """A unit's planned command, which costs no request."""
    with toolbox_for(run, work, [unit], tree) as toolbox:

        def take() -> Turn:
            return Turn(said="", done=(toolbox.do(Action("run", unit.run), MAX_OUTPUT),), tree=toolbox.tree)

        return turns.recorded(Asker(run.models.router), toolbox, f"{key}/1", take)


@dataclass
class Session:
    """One rung's conversation. `remarks` say what became of the last reply for each unit, by its label."""

    design: Design
    search: Search
    tries: Tries
    rung: int
    remarks: dict[str, list[str]]
    _latest: Candidate = field(init=False)  # the conversation goes on from its own work, though that is worse
    _toolbox: Toolbox = field(init=False)

    @property
    def run(self) -> Run:
        return self.search.run

    @property
    def _progress(self) -> Progress:
        return Progress(self.run, self.search.work, self.search.units)

    def take(self, key: str) -> Tried:
        run, router, first = self.run, self.run.models.router, self.search.current
        self._latest, model = first, router.model(Role.CODE, self.rung)
        progress.stage(f"Repair: {model} takes turns ({'; '.join(first.scored.score.reasons) or 'work is left'})")
        job = turns.Assignment(
            *(key, Role.CODE, "", self._brief, run.settings.coder_turns, self.rung),
            ending=_ENDING,
            as_edit=self._as_edit,
            effort=self.tries.effort,
            tries=2,
            stage="code",
        )
        with toolbox_for(run, self.search.work, self.search.units, first.tree) as self._toolbox:
            conversation = turns.Conversation(Asker(router), self._toolbox, job)
            with suppress(Unanswered):
                self._converse(conversation)
        replies = [actions.parse(turn.said) for turn in conversation.turns]
        words = replies[-1].words if replies and not conversation.turns[-1].done else ""
        if not router.is_local(Role.CODE, self.rung):
            self._accept_unchanged(key, words)
        return Tried(
            model=model,
            is_free=router.is_local(Role.CODE, self.rung),
            used_tools=any(each.actions for each in replies),
            words=words,
            diff=without_env(run.worktree.git.diff(first.tree, self._latest.tree, context=1)),
            before=first.failure,
            after=self._latest.failure,
        )

    def _converse(self, conversation: turns.Conversation) -> None:
        """Until the checks are content, or the model gets nowhere."""
        seen, wasted = {self._latest.failure}, 0
        for turn in conversation:
            undone = self._progress.undone_after(turn, self._latest.tree, self._latest.undone)
            is_plain = bool(turn.done) and not actions.parse(turn.said).actions
            if turn.tree == self._latest.tree and undone == self._latest.undone:
                is_repeated = any(turn.said == earlier.said for earlier in conversation.turns[:-1])
                wasted += is_plain or is_repeated
                if is_plain:
                    conversation.add_result(Done(action="your reply", result=_NO_ACTION))
            elif undone == self._latest.undone and self.search.has_failed(turn.tree):
                self._toolbox.tree, wasted = self._latest.tree, wasted + 1
                conversation.add_result(Done(action=_CHECKS, result="That code has failed before, so it was undone."))
            else:
                self._latest = self.search.consider(turn.tree, undone)
                if self.search.best.settled:
                    return
                wasted += self._latest.failure in seen
                seen.add(self._latest.failure)
                conversation.add_result(Done(action=_CHECKS, result=self._problems()))
                is_plain = False
            self._toolbox.forget()
            is_free = self.run.models.router.is_local(Role.CODE, self.rung)
            if wasted >= MAX_WASTED or (is_plain and not is_free and not turn.done[0].is_refused):
                return

    def _accept_unchanged(self, key: str, words: str) -> None:
        """A paid model may find that a planned unit needs no change. The review and the judge hear of it."""
        latest, run = self._latest, self.run
        if not (run.has_review and words) or push_back(words) or latest is not self.search.best:
            return
        if not latest.report.tests.green or latest.objections:
            return
        if units := [unit for unit in latest.undone if not unit.run and self._progress.exists(unit, latest.tree)]:
            self.search.waive({*units})
            worry = f"It left {', '.join(unit.label for unit in units)} unchanged, and said: {clipped(words, 300)}"
            run.models.note(f"unchanged/{key}", SelfReview(role=Role.CODE, worries=worry))

    def _problems(self) -> str:
        left = [f"{unit.label} is not written yet." for unit in self._latest.undone]
        told = "\n\n".join(filter(None, (failures.problems(self._latest.report), *left)))
        return clipped(told, self.run.room(Role.CODE, self.rung) // 6)

    def _request(self, unit: Unit, room: int) -> CodeRequest:
        search, latest = self.search, self._latest
        is_written = unit not in latest.undone
        return CodeRequest(self.run, self.design, search.work, unit, search.units, latest.report, room, is_written, "")

    def _brief(self, room: int) -> str:
        """As much of the code and the tests as fits half the room, the most needed first."""
        run, work, room = self.run, self.search.work, min(room, 2 * MAX_BRIEF)
        requests = [self._request(unit, room // 2) for unit in self.search.implicated(self._latest) if not unit.run]
        changed = self.run.worktree.git.diff(work.tree, self._latest.tree, context=0)
        pieces = (
            *(piece for each in requests[:1] for piece in (*each.code(), *each.tests())),
            *(piece for each in requests[1:] for piece in each.code()),
            self.tries.told(room // 10),
            run.journal.recall("turns", run.feature),
            *(piece for each in requests for piece in each.related()),
            section("What the work has changed so far", without_env(changed), room // 10)
            if changed and len(requests) != 1
            else "",
        )
        tests = sorted({*work.frozen.files, *(file_of(each.id) for each in self._latest.report.tests.failures[:3])})
        prompt = run.prompt(
            "turns",
            pieces,
            design=self.design,
            units=[unit for unit in self.search.units if not unit.given],
            undone=self._latest.undone,
            remarks=dict.fromkeys(remark for each in self.remarks.values() for remark in each),
            problems=self._problems(),
            told=run.models.told,
            test_command=run.project.sandbox.kind and run.gate.suite.runner.command(tests),
        )
        self._toolbox.forget()
        return prompt.text(room // 2 - len(prompt.task))

    def _as_edit(self, text: str) -> Done | None:
        """A reply with no action may be code, as it would be for one unit."""
        if push_back(text) or not (unit := self._meant_by(text)):
            return None
        self._toolbox.seen()
        request = self._request(unit, self.run.room(Role.CODE, self.rung))
        try:
            data = request.read(text)
        except Unchanged as error:
            return Done(action=f"edit {unit.file}", result=f"Done, but {error}.")
        except Rejected as error:
            return Done.refused(f"edit {unit.file}", error)
        before = self._toolbox.tree
        self._toolbox.tree = before if data is None else self.run.worktree.write({unit.file: data})
        outcome = "It changed nothing." if self._toolbox.tree == before else "Done."
        return Done(action=f"edit {unit.file}", result=" ".join((outcome, *request.remarks)))

    def _meant_by(self, text: str) -> Unit | None:
        """The unit that a reply's code is for: by its file's name, by what it replaces or defines, or the likeliest."""
        units = [unit for unit in (*self.search.implicated(self._latest), *self.search.units) if not unit.run]
        self._toolbox.forget()
        repo, lines, is_replacing = self._toolbox.seen(), text.splitlines(), replacements.found_in(text)
        if not (is_replacing or "```" in text or any(language_of(u.file).declares(n) for u in units for n in lines)):
            return None
        words = text[: blocks[0].span.start] if (blocks := reply.blocks(text)) else text.partition("<<<<<<<")[0]
        may_write = partial(is_writable, self.run.worktree, frozen=self.search.work.frozen.files)
        named = [path for path in re.findall(r"[\w./-]+\.\w+", words) if repo.text(path) and may_write(path)]
        units += (Unit(file=path, behaviour="Fix what the checks report.") for path in named)
        searched = text.partition("SEARCH\n")[2].partition("\n=======")[0].strip() if is_replacing else ""

        def likelihood(unit: Unit) -> tuple[bool, bool, bool]:
            defines = any(language_of(unit.file).declares(line, short_name(unit)) for line in lines)
            return bool(searched) and searched in repo.text(unit.file), defines, unit.file in named

        return max(units, key=likelihood, default=None)
