"""Tests first: written into the project's suite, tried on the base, and frozen. Only this stage writes tests."""

import logging
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from loopdev import leaks, progress
from loopdev.editing import edits, replacements, reply
from loopdev.editing.repomap import section
from loopdev.errors import NotVerified, Rejected
from loopdev.jobs.feature.context import KeptBack, Run, Work
from loopdev.jobs.feature.stages import kept_back, red_tests, test_validation
from loopdev.jobs.feature.stages.plan import default_test_file, is_doctest, is_helper, test_framework
from loopdev.languages import registry
from loopdev.languages.change import Frozen, NotApplicable
from loopdev.languages.intent import Intent
from loopdev.languages.interface import Language
from loopdev.languages.registry import language_of
from loopdev.languages.test_ids import file_of, function_of, name_of
from loopdev.ledger.documents import Design, Plan, TestChange
from loopdev.router.models import Role
from loopdev.workspace.source import Source

log = logging.getLogger(__name__)

SMALL_MODULE = 3500  # characters of tests that are shown whole


def write_first(run: Run, design: Design, plan: Plan, work: Work, drafted: str = "") -> Work:
    """`drafted` are tests that came with the plan. They are asked for again only if they cannot be used."""
    if work.frozen.files:
        work = replace(work, evidence={c.id: work.frozen.ids for c in design.criteria if c.kind == "new"})
    elif plan.test_file:
        progress.stage("Tests")
        changes = [each for each in plan.test_changes if file_of(each.id) == plan.test_file and not each.snapshot]
        work = Editor(run, design, plan, plan.test_file, changes, first=True).edit("tests", work, drafted)
        if work.kept_back:
            log.info("  kept back from the coder: %d of %d tests", len(work.kept_back), len(work.frozen.ids))
    return revise(run, design, plan, "tests", work, [c for c in plan.test_changes if c not in work.test_changes])


def revise(run: Run, design: Design, plan: Plan, key: str, work: Work, changes: Sequence[TestChange]) -> Work:
    """Carry out rulings that tests must change, a file at a time."""
    examples = [change for change in changes if is_doctest(run, change.id)]
    if examples:  # a unit rewrites each, and it must pass
        ids = tuple(dict.fromkeys((*work.frozen.ids, *(change.id for change in examples if not change.remove))))
        frozen = replace(work.frozen, ids=ids, excused=(*work.frozen.excused, *(change.id for change in examples)))
        work = replace(work, frozen=frozen, test_changes=(*work.test_changes, *examples))
        changes = [change for change in changes if change not in examples]
    edits = [change for change in changes if not change.snapshot]
    for file in dict.fromkeys(file_of(change.id) for change in edits):
        progress.stage(f"Tests: changing {file}")
        ruled = [change for change in edits if file_of(change.id) == file]
        work = Editor(run, design, plan, file, ruled).edit(f"{key}/{file}", work)
    if not (snapshots := [change for change in changes if change.snapshot]):
        return work
    # Each must still pass, though no longer against the base's expected output.
    names = [change.id for change in snapshots]
    frozen = replace(_requiring(work.frozen, work.tree, names), excused=(*work.frozen.excused, *names))
    return replace(work, frozen=frozen, test_changes=(*work.test_changes, *snapshots))


def _requiring(frozen: Frozen, tree: str, names: Sequence[str]) -> Frozen:
    files = tuple(dict.fromkeys((*frozen.files, *map(file_of, names))))
    return replace(frozen, tree=tree, files=files, ids=tuple(dict.fromkeys((*frozen.ids, *names))))


def _named_in(line: str, tests: Sequence[str]) -> tuple[str, ...]:
    """For each name in the line, the first of `tests` that has it. A title may hold commas, or a shorter title."""
    by_name = {test.rpartition("::")[2]: test for test in reversed(tests)}
    found, line = dict[int, str](), line.replace("[", "(").replace("]", ")")
    for name in sorted((each for each in by_name if each and each in line), key=len, reverse=True):
        if match := re.search(rf"(?<![\w/]){re.escape(name)}(?![\w/]|\.\w)", line):
            found[match.start()], line = by_name[name], line.replace(name, " " * len(name))
    return tuple(found[start] for start in sorted(found))


def module_view(
    run: Run, file: str, words: Collection[str] = (), subjects: Collection[str] = (), *, examples: bool = True
) -> Iterator[str]:
    """What an author of tests needs of a module: its imports, its style and its fixtures.

    Of a large one, the `examples` are tests that are among `words`, or whose names have one of the `subjects`.
    """
    repo, language, text = run.repo, language_of(file), run.repo.text(file)
    if len(text) > SMALL_MODULE:
        names = list(language.test_functions(file, text))
        mentioned = [name for name in names if name.rpartition("::")[2] in words]
        related = [name for name in names if any(each in name.partition("::")[2].lower() for each in subjects)]
        yield section(f"{file}: its imports", language.imports(text), 1500)
        shown = (repo.definition(name) or "" for name in (*mentioned[:3], *(related or names)[-2:]) if examples)
        yield from (each for each in shown if len(each) < 2500)
    elif text:
        yield repo.whole(file)
    elif sample := min((t for t in run.gate.suite.base.passed if language_of(file_of(t)) is language), default=None):
        yield repo.overview(file_of(sample), 2500)
    yield from (
        repo.overview(each, 1500) for each in run.project.toolchain.serving(file).fixture_files(file) if repo.text(each)
    )


def file_for_more(run: Run, plan: Plan) -> str | None:
    """Where further tests go, unless the user's own are there."""
    file = plan.test_file or default_test_file(run, [unit.file for unit in plan.units])
    try:
        run.worktree.check_unprotected(file, for_tests=True)
    except Rejected:
        return None
    return None if file in run.given_tests or not run.gate.suite.runner.selective else file


@dataclass(frozen=True)
class Editor:
    """One request about one file. `wanted` asks for further tests, and `verify` may reject the result."""

    run: Run
    design: Design
    plan: Plan
    file: str
    changes: Sequence[TestChange] = ()
    first: bool = False
    wanted: str = ""
    verify: Callable[[Work], None] = lambda work: None

    def edit(self, key: str, work: Work, drafted: str = "") -> Work:
        run = self.run
        run.worktree.switch(work.tree)
        try:
            run.worktree.check_unprotected(self.file, for_tests=True)
        except Rejected as error:
            raise NotVerified(f"the new tests cannot be written: {error}. Give your own with --tests") from None
        if self.changes and all(change.remove for change in self.changes) and not (self.first or self.wanted):
            edited = self._read("", work)
        else:
            edited = self._written(key, work, drafted)
        run.worktree.switch(edited.tree)
        subject = f"{'Test' if self.first else 'Revise the tests'}: {self.design.title}"
        reasons = "".join(f"\n{change.id}: {change.reason}" for change in self.changes)
        return run.commit(replace(edited, tree=work.tree), edited.tree, f"{subject}\n{reasons}")

    def _written(self, key: str, work: Work, drafted: str) -> Work:
        run, refusal = self.run, ""
        if drafted:
            try:
                return self._read(drafted, work)
            except Rejected as error:
                refusal = leaks.redact(str(error))
                log.info("  the planner's tests are not used: %s", refusal.partition("\n")[0])
        prompt = run.prompt(
            "tests",
            tuple(self._context()),
            design=self.design,
            plan=self.plan,
            file=self.file,
            exists=bool(run.repo.text(self.file)),
            first=self.first,
            has_red_tests=bool(red_tests.meant(run)),
            language=self._language,
            framework=test_framework(run, self.file),
            wanted=self.wanted,
            a_block=replacements.EXAMPLE,
            refusal=refusal and f"{section('The draft', drafted, 6000)}\n{refusal}",
            changes=[(c, run.repo.definition(c.id)) for c in self.changes if not c.remove],
        )
        return run.models.ask(key, Role.TESTS, prompt, lambda text: self._read(text, work))

    @property
    def _language(self) -> Language:
        return language_of(self.file)

    @cached_property
    def _helpers(self) -> list[TestChange]:
        """The rulings that are on a fixture, function or constant of the tests."""
        return [change for change in self.changes if is_helper(self.run, change.id)]

    def _read(self, text: str, work: Work) -> Work:
        """The work with the reply's tests in it, not yet committed."""
        run = self.run
        run.worktree.switch(work.tree)
        try:
            before = run.worktree.read(self.file)
            lines = (line for block in reply.blocks(text) for line in block.code.splitlines())
            has_code = replacements.found_in(text) or any(
                map(bool if self._helpers else self._language.declares, lines)
            )
            after = edits.apply(before, self.file, text, intent=Intent(original="")).source if has_code else before
            after = self._language.without(after, [name_of(change.id) for change in self.changes if change.remove])
            old, new = (self._language.test_functions(self.file, source.text) for source in (before, after))
            self._only_what_was_ruled(before.text, after.text)
            self._only_tests(before, after)
            written = [name for name in new if name not in old or new[name].body != old[name].body]
            self._all_that_was_ruled(before.text, after.text, written)
            if empty := [name for name in written if not new[name].asserts]:
                raise Rejected(f"{empty[0]} asserts nothing")
            tree = (
                run.worktree.write({self.file: run.tidied(self.file, before, after)}) if after != before else work.tree
            )
            edited = self._frozen(
                replace(work, tree=tree), written, self._evidence(text, written) if self.first else work.evidence
            )
            self._passes_lint(edited)
            added = [name for name in written if name not in old]
            test_validation.on_the_base(run, self.design, self.plan, edited, self.file, added)
            self.verify(edited)
            return replace(edited, kept_back=self._kept_back(text, edited, added))
        finally:
            run.worktree.switch(work.tree)

    def _frozen(self, work: Work, written: list[str], evidence: Mapping[str, tuple[str, ...]]) -> Work:
        old, removed = work.frozen, {change.id for change in self.changes if change.remove}
        red = red_tests.on_the_base(self.run).keys() & {name for names in evidence.values() for name in names}
        frozen = _requiring(old, work.tree, [*written, *sorted(red)])
        ids, excused = (name for name in frozen.ids if name not in removed), (change.id for change in self.changes)
        files = tuple(dict.fromkeys((*frozen.files, *(file_of(change.id) for change in self._helpers))))
        frozen = replace(frozen, files=files, ids=tuple(ids), excused=(*old.excused, *excused))
        left = {
            criterion: tuple(name for name in names if name not in removed) for criterion, names in evidence.items()
        }
        return replace(work, frozen=frozen, evidence=left, test_changes=(*work.test_changes, *self.changes))

    def _evidence(self, text: str, written: list[str]) -> dict[str, tuple[str, ...]]:
        """Which tests show which criterion, from the reply's `C1: test_a, test_b` lines."""
        known = {*map(function_of, self.run.gate.suite.base.passed), *red_tests.on_the_base(self.run)}
        existing = sorted(known, key=lambda name: (file_of(name) != self.file, name))  # a name can be in two files
        new = [criterion for criterion in self.design.criteria if criterion.kind == "new"]
        evidence = {}
        for criterion in (each for each in self.design.criteria if each.kind != "untestable"):
            line = re.search(rf"(?m)^[-*` ]*{re.escape(criterion.id)}\b[^:\n]{{0,20}}:(.*)$", text)
            evidence[criterion.id] = _named_in(line[1] if line else "", (*written, *existing)) or (
                tuple(written or red_tests.meant(self.run)) if [criterion] == new else ()
            )
        return evidence

    def _kept_back(self, text: str, work: Work, added: list[str]) -> tuple[KeptBack, ...]:
        """From the reply's `Behaviour: test_b -> words` lines. What was said of a test that was wrong is dropped."""
        run, ruled = self.run, {change.id for change in self.changes}
        if not (self.first and run.pipeline.keeps_tests_back and run.gate.suite.runner.selective):
            return tuple(replace(each, behaviour="") if each.id in ruled else each for each in work.kept_back)
        lines = re.findall(r"(?m)^[-*` ]*Behaviou?r\W*:(.*?)(?:->|→)(.*)$", text)
        said = {name: words.strip("` ") for names, words in lines for name in _named_in(names, added)}
        known = "\n".join((run.feature, *(criterion.text for criterion in self.design.criteria)))
        behaviours = {name: kept_back.without_values(words, known) for name, words in said.items()}
        return kept_back.chosen(self.design, work.evidence, added, behaviours)

    def _only_what_was_ruled(self, before: str, after: str) -> None:
        ruled = {name_of(change.id) for change in self.changes}
        now = {(d.name, d.meaning) for d in self._language.definitions(after)}
        for old in self._language.definitions(before):
            if old.kind != "class" and old.name not in ruled and (old.name, old.meaning) not in now:
                raise Rejected(f"{old.name} already exists in {self.file}, and must stay as it is. Use another name")

    def _all_that_was_ruled(self, before: str, after: str, written: list[str]) -> None:
        """A plan is made before any test has failed, and may mean only a test's docstring."""
        for change in (each for each in self.changes if not each.remove and each.id not in written):
            old, new = (self._language.show(text, name_of(change.id)) for text in (before, after))
            if old == new or not (self.first or change in self._helpers):
                raise Rejected(f"{change.id} must be rewritten under the same name, and it is as it was")

    def _only_tests(self, before: Source, after: Source) -> None:
        language = self._language
        rest = {language.meaning(language.with_inline_tests_of(each, "").text) for each in (before, after)}
        if registry.has_inline_tests(self.file) and len(rest) > 1:
            raise Rejected(f"it changes more of {self.file} than its tests. Write only tests, and what only they use")

    def _passes_lint(self, work: Work) -> None:
        """The coder cannot fix a frozen file, so what would block in it is refused now."""
        with self.run.gate.change(work.tree, work.frozen) as change:
            checks, toolchain = self.run.gate.reviewers(quick=False), change.project.toolchain.serving(self.file)
            for check in (checks[name] for name in toolchain.checks_of_new_tests if name in checks):
                try:
                    found = [each for each in check(change).findings if each.severity.blocks and each.path == self.file]
                except NotApplicable:
                    continue
                if found := [each for each in found if not toolchain.awaits_the_code(each)]:
                    raise Rejected(
                        "the project's checks refuse it: "
                        + "; ".join(f"{f.summary} at `{f.evidence}`" for f in found[:5])
                    )

    def _context(self) -> Iterator[str]:
        """Of the code under test, the units themselves and how their classes are made."""
        repo, units = self.run.repo, self.plan.units
        words = set(re.findall(r"\w+", self.design.model_dump_json() + self.plan.model_dump_json()))
        subjects = {unit.definition.partition(".")[0].lower() for unit in units if unit.definition}
        yield from red_tests.context(self.run) if self.first else ()
        yield from module_view(self.run, self.file, words, subjects)
        yield from repo.helpers_of(change.id for change in self.changes if not change.remove)
        if self.first:  # later, what the planner looked up in the file is out of date
            yield from (each for each in self.run.models.looked_up if each.startswith(f"### {self.file}"))
        for unit in units:
            if unit.definition:
                owner = unit.definition.rpartition(".")[0]
                names = unit.label, *([f"{unit.file}::{owner}.__init__"] if owner else [])
                yield from (repo.definition(name, folded=True) or "" for name in names)
            elif language_of(unit.file).has_bodies(unit.file) and repo.text(unit.file):
                yield repo.overview(unit.file, 3000)
        used = (repo.definition(name, folded=True) or "" for unit in units for name in unit.uses)
        yield from (each for each in used if len(each) < 2500)
