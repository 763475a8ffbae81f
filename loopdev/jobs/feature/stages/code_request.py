"""One request to the coder: a prompt sized to the unit and to the model's window, and the reading of its reply."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from loopdev import leaks
from loopdev.agent.write_policy import WritePolicy, check_content
from loopdev.editing import edits, replacements
from loopdev.editing.repomap import section
from loopdev.errors import Rejected, WrongForm
from loopdev.jobs.feature.context import Run, Work
from loopdev.jobs.feature.stages.file_view import FileView
from loopdev.jobs.feature.stages.units import Docstring, has_docstring_unit, is_words
from loopdev.languages import registry
from loopdev.languages.intent import Intent
from loopdev.languages.registry import language_of
from loopdev.languages.test_ids import file_of, function_of
from loopdev.ledger.documents import Design, Unit
from loopdev.router.prompt import Prompt
from loopdev.scorer.report import Report
from loopdev.workspace.source import Source

log = logging.getLogger(__name__)

# In bytes.
LONG_DEFINITION = 1200  # beyond which a few replaced lines are cheaper and safer than all of it
LONG_HELPER = 4000  # of those that the plan lists
SHORT_HELPER = 1200  # a longer one is shown by its signature

MAX_TESTS = 8
MAX_HELPERS = 8
_TO_INSIST = "To add or delete exact lines, reply with SEARCH/REPLACE blocks"


class PushedBack(Exception):
    """The message is the coder's reason."""


class Unchanged(Rejected):
    """The reply only repeats the code."""


def push_back(text: str) -> str:
    """The reason, if the reply refuses its task. One that was begun for the model as code has it in a comment."""
    refusal = re.match(r"(?s)\s*(?:```\w*\s*)?\W*PUSH BACK\W*(\w.*)", text)
    return " ".join(refusal[1].removesuffix("```").split())[:1000] if refusal else ""


def short_name(unit: Unit) -> str:
    """What a test or a traceback would call it."""
    parts = [part for part in unit.definition.split(".") if part and not part.startswith("__")]
    return parts[-1] if parts else unit.file.rpartition("/")[2].partition(".")[0]


@dataclass(frozen=True)
class CodeRequest:
    """`units` is all the work that `unit` is a part of. The rest is as for a FileView."""

    run: Run
    design: Design
    work: Work
    unit: Unit
    units: Sequence[Unit]
    report: Report | None
    room: int
    may_be_right: bool  # something else may be at fault
    notes: str
    may_refuse: bool = False
    remarks: list[str] = field(default_factory=list)  # what became of the last reply; `read` brings it up to date

    def prompt(self) -> Prompt:
        unit, view, new = self.unit, self._view, not self._before.text.strip()
        code = "\n\n".join(view.code())
        long = bool(view.oversized) or any(
            len(view.language.show(view.text, n)) > LONG_DEFINITION for n in view.targets
        )
        replacing = not new and (long or self._loose or not self._by_name)
        problems = view.wrong and section("What is wrong with the code as it is now", view.wrong, self.room // 6)
        is_code = view.language.has_outlines and not isinstance(unit, Docstring)
        prompt = self.run.prompt(
            "code",
            (self.notes,) if is_words(unit) else (*self.tests(), self.notes, *self.related()),
            unit=unit,
            design=self.design,
            others=[
                other
                for other in self.units
                if other.label != unit.label and not (is_words(other) or other.is_file_operation)
            ],
            code=code if replacing else view.without_placeholder(code),
            planned=not unit.given,
            language=view.language,
            is_code=is_code,
            docstring=isinstance(unit, Docstring),
            documented_apart=has_docstring_unit(unit, self.units),
            new=new,
            by_name=self._by_name,
            replacing=replacing,
            a_block=replacements.EXAMPLE,
            long=long and not view.unwritten,
            partial=not (unit.given and view.whole),
            problems=problems,
            remarks=self.remarks,
            optional=self._optional,
            may_refuse=self.may_refuse,
        )
        one_block = self._by_name and not (replacing or self._optional or self.remarks)
        lead = f"```{view.language.fences[0]}\n{view.opening()}" if one_block else ""
        return replace(prompt, lead=lead, stage="code" if is_code else "document")

    def read(self, text: str) -> bytes | None:
        """The file's new bytes, or None for no change. Raises Rejected or PushedBack."""
        self.remarks.clear()
        try:
            return self._read(text)
        except Rejected as error:
            self.remarks.append(f"It could not be used: {leaks.redact(str(error))}.")
            if isinstance(error, WrongForm) and not replacements.found_in(text):
                how = "That is such a block. It has no fence, and its SEARCH lines are copied exactly"
                raise WrongForm(f"{error}.\n{replacements.EXAMPLE}\n{how}") from None
            raise

    def _read(self, text: str) -> bytes | None:
        unit, before = self.unit, self._before
        if self.may_refuse and (why := push_back(text)):
            raise PushedBack(why)
        if self._optional and re.fullmatch(r"\W*NO CHANGE\W*", text.strip().splitlines()[-1]):
            return None
        definition, folding = unit.definition or self._view.unwritten, self._view.folded_but
        request = f"{self.run.feature}\n\n{unit.behaviour}"
        must_change = not (self._optional or self.may_be_right)
        intent = Intent(request, self._view.wrong, self._view.original, must_change)
        apply = partial(
            edits.apply,
            before,
            unit.file,
            text,
            definition=definition,
            after=unit.after,
            remove=unit.remove,
            folded_but=folding,
            unwritten="" if unit.signature else self._view.unwritten,
        )
        for name in self._view.oversized if not replacements.found_in(text) else ():
            if self._view.language.show(
                apply(intent=Intent(original="")).source.text, name
            ) != self._view.language.show(before.text, name):
                raise WrongForm(f"you saw only parts of {name}, so rewriting it would lose code. Use SEARCH/REPLACE")
        edit = apply(intent=intent)
        after = edit.source
        check_content(unit.file, before.text, after.text)
        if registry.has_inline_tests(unit.file):  # a coder often adds or retypes them, and its code may still be good
            spared = self._view.language.with_inline_tests_of(after, before.text)
            after = spared if spared != before else after
        WritePolicy.of_the_coder(self.run.worktree).check_tests_stay(unit.file, before.text, after.text)
        for remark in map(leaks.redact, edit.remarks):
            self.remarks.append(remark)
            log.info("  %s", remark)
        if unit.definition and not self._view.language.find(after.text, unit.definition):
            raise Rejected(f"it does not define {unit.definition}")
        if (
            isinstance(unit, Docstring)
            and len({self._view.language.meaning(s.text, docstrings=False) for s in (before, after)}) > 1
        ):
            raise Rejected("it changes the code. Change only the docstring")
        if after == before and not self._optional:
            raise Unchanged(f"it changes nothing, since what a reply leaves out stays in the file. {_TO_INSIST}")
        return None if after == before else self.run.tidied(unit.file, before, after)

    @cached_property
    def _view(self) -> FileView:
        return FileView(self.run, self.work, self.unit, self.report, self.room)

    @cached_property
    def _before(self) -> Source:
        return self.run.worktree.read(self.unit.file)

    @property
    def _optional(self) -> bool:
        others = len(self.units) > 1 and (self.may_be_right or self.unit.given)
        return others or has_docstring_unit(self.unit, self.units)

    @property
    def _by_name(self) -> bool:
        """Whether a reply can give whole definitions."""
        return (
            self._view.language.has_outlines
            and not isinstance(self.unit, Docstring)
            and self.unit.definition not in self._view.oversized
        )

    @property
    def _loose(self) -> bool:
        """Work on no one definition, such as on imports, or on a name that the file defines twice."""
        if not self.unit.definition:
            return not (self.unit.given and self._view.whole)
        return (
            sum(each.kind != "declaration" for each in self._view.language.find(self._view.text, self.unit.definition))
            > 1
        )

    def tests(self) -> Iterator[str]:
        """The same from one try to the next, where the failing ones are among them, so that a cache serves them."""
        repo, limit, sources = self.run.repo, min(9000, self.room // 6), self._view.test_sources
        small = [
            file
            for file in self.work.frozen.files
            if not registry.has_inline_tests(file) and (len(repo.text(file)) <= 1500 or not registry.has_outline(file))
        ]
        yield from (section(f"Tests that must pass: {file}", repo.text(file), limit) for file in small)
        names = [name for name in sources if sources[name] and file_of(name) not in small]
        usual = ([name for name in names if short_name(self.unit) in sources[name]] or names)[:MAX_TESTS]
        failing = {function_of(each.id) for each in self.report.tests.failures[:1]} if self.report else set()
        shown = "\n\n\n".join(sources[name] for name in usual)
        if shown:
            yield section("Tests that must pass", shown, limit)
        for name in failing & {*names}:
            yield section(name, sources[name], limit) if sources[name] not in shown[:limit] else ""

    def code(self) -> Iterator[str]:
        return self._view.code()

    def related(self) -> Iterator[str]:
        yield from (*self._used(), *self._helpers())

    def _used(self) -> Iterator[str]:
        """What the plan lists. Without one, the user's other --files, since nothing says how they relate."""
        repo, unit = self.run.repo, self.unit
        for reference in unit.uses[:MAX_HELPERS]:
            path, _, name = reference.partition("::")
            if reference == unit.label or (self._view.whole and path == unit.file):
                continue
            # Code that is to be moved is needed in full.
            moved = not unit.definition or name.rpartition(".")[2] == unit.definition.rpartition(".")[2]
            short = not moved and registry.has_outline(path) and _helper(path, repo.text(path), name, LONG_HELPER)
            yield short or repo.definition(reference) or (repo.text(reference) and repo.overview(reference, 3000))
        siblings = self.units if unit.given else ()
        yield from (repo.overview(o.file, 3000) for o in siblings if o.file != unit.file and repo.text(o.file))

    def _helpers(self) -> Iterator[str]:
        """What the unit mentions of its own file, and the class around it."""
        if self._view.whole or not self._view.language.has_outlines:
            return
        unit, base = self.unit, self._view.original
        owner = unit.definition.rpartition(".")[0]
        listed = {*self._view.targets, owner, *(reference.partition("::")[2] for reference in unit.uses)}
        code = "\n".join(self._view.language.show(base, name) for name in self._view.targets)
        mentioned = (
            *self._view.named_in(unit.behaviour),
            *self._view.called_in(code),
            *self._view.named_in(self._view.wrong),
        )
        shown = "\n".join(self._view.code())
        for name in [name for name in dict.fromkeys(mentioned) if name not in listed][:MAX_HELPERS]:
            if self._view.language.show(self._view.text, name).split("\n", name.count("."))[-1] not in shown:
                yield _helper(unit.file, self._view.text, name, SHORT_HELPER)
        if owner and f"{owner}.__init__" not in listed:
            yield _helper(unit.file, self._view.text, f"{owner}.__init__", 2 * SHORT_HELPER)
        if owner:
            yield _helper(unit.file, self._view.text, owner, SHORT_HELPER)


def _helper(path: str, text: str, name: str, limit: int) -> str:
    """A definition without its long docstring. Past `limit`, only its signatures."""
    text = (language := language_of(path)).folded(text)
    if len(source := language.show(text, name)) > limit:
        return section(f"{path}::{name} (signatures)", language.skeleton(text, name), 3000)
    return section(f"{path}::{name}", source) if source else ""
