"""One request to the coder: a prompt sized to the unit and to the model's window, and the reading of its reply."""

import ast
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from loopdev.driver.context import Run, Work
from loopdev.driver.stages import failures
from loopdev.driver.stages.units import Docstring, has_docstring_unit, is_words, mentions_docstring
from loopdev.errors import Rejected
from loopdev.ledger.documents import Design, Unit
from loopdev.reviewers.tests.identity import file_of, function_of
from loopdev.router.prompt import Prompt
from loopdev.scorer.report import Report
from loopdev.workspace import docstrings, edits, outline, paths, reply
from loopdev.workspace.excerpt import excerpt
from loopdev.workspace.repomap import section
from loopdev.workspace.source import Source, indent_of

# In bytes.
TINY_FILE = 2000  # shown whole, even for one definition of it
MAX_DOCUMENT = 6000
LONG_DEFINITION = 4000  # beyond which a few replaced lines are cheaper and safer than all of it
OVERSIZED = 16_000  # or a third of the window: shown in parts, and changed by search and replace
SHORT_HELPER = 1200  # a longer one is shown by its signature

MAX_TESTS = 8
MAX_HELPERS = 8


def short_name(unit: Unit) -> str:
    """What a test or a traceback would call it."""
    parts = [part for part in unit.definition.split(".") if part and not part.startswith("__")]
    return parts[-1] if parts else unit.file.rpartition("/")[2].partition(".")[0]


@dataclass(frozen=True)
class Brief:
    """Of the worktree as it stands. `report` is what was wrong last time, and `room` the bytes that the model takes."""

    run: Run
    design: Design
    work: Work
    unit: Unit
    units: Sequence[Unit]
    report: Report | None
    room: int
    may_be_right: bool  # something else may be at fault

    def prompt(self) -> Prompt:
        unit, new = self.unit, not self._before.text.strip()
        code = "\n\n".join(self._code())
        replacing = not new and (not self._by_name or len(code) > LONG_DEFINITION + 2000 * self._whole or self._loose)
        replacing |= bool(self._oversized)
        prompt = self.run.prompt(
            "code",
            () if is_words(unit) else (*self._tests(), *self._used(), *self._helpers()),
            unit=unit,
            design=self.design,
            others=[other for other in self.units if other.label != unit.label and not is_words(other)],
            code=code if replacing else self._without_placeholder(code),
            planned=self._planned,
            python=self._python and not isinstance(unit, Docstring),
            docstring=isinstance(unit, Docstring),
            documented_apart=has_docstring_unit(unit, self.units),
            new=new,
            by_name=self._by_name,
            replacing=replacing,
            partial=self._planned or not self._whole,
            problems=section("What is wrong with the code as it is now", self._wrong, self.room // 6)
            * bool(self._wrong),
            optional=self._optional,
        )
        one_block = self._by_name and not (replacing or self._optional)
        return replace(prompt, lead=f"```python\n{self._opening()}" if one_block else "")

    def read(self, text: str) -> bytes | None:
        """The file's new bytes, or None for no change. Raises Rejected."""
        unit, before = self.unit, self._before
        if self._optional and re.fullmatch(r"\W*NO CHANGE\W*", text.strip().splitlines()[-1]):
            return None
        names = {"definition": unit.definition or self._unwritten, "after": unit.after}
        after = edits.apply(before, unit.file, text, **names, remove=unit.remove, folding=self._folding)
        if unit.definition and not outline.find(after.text, unit.definition):
            raise Rejected(f"it does not define {unit.definition}")
        if isinstance(unit, Docstring) and len({outline.without_docstrings(s.text) for s in (before, after)}) > 1:
            raise Rejected("it changes the code. Change only the docstring")
        for name in self._oversized if not reply.replacements(text) else ():
            if outline.show(after.text, name) != outline.show(before.text, name):
                raise Rejected(f"you saw only parts of {name}, so rewriting it would lose code. Use SEARCH/REPLACE")
        if after == before and not self._optional:
            raise Rejected("it changes nothing")
        return None if after == before else self.run.tidied(unit.file, before, after)

    @cached_property
    def _before(self) -> Source:
        return self.run.worktree.read(self.unit.file)

    @property
    def _python(self) -> bool:
        return paths.is_python(self.unit.file)

    @property
    def _planned(self) -> bool:
        """Else it is one of the user's --files."""
        return self.unit.behaviour != self.run.feature or bool(self.unit.definition)

    @property
    def _optional(self) -> bool:
        others = len(self.units) > 1 and (self.may_be_right or not self._planned)
        return others or has_docstring_unit(self.unit, self.units)

    @property
    def _by_name(self) -> bool:
        """Whether a reply can give whole definitions."""
        return self._python and not isinstance(self.unit, Docstring) and self.unit.definition not in self._oversized

    @property
    def _loose(self) -> bool:
        """Work on no one definition, such as on imports, or on a name that the file defines twice."""
        if not self.unit.definition:
            return self._planned or not self._whole
        return sum(not outline.is_overload(each.node) for each in outline.find(self._view, self.unit.definition)) > 1

    @cached_property
    def _wrong(self) -> str:
        return failures.problems(self.report, self.unit.file) if self.report else ""

    @cached_property
    def _unwritten(self) -> str:
        """The function that the unit is to fill in, where the base has it as a placeholder."""
        text = self.run.gate.base.text(self.unit.file) if self._python else ""
        words = set(re.findall(r"\w+", self.unit.behaviour))
        if self.unit.definition:
            meant = outline.find(text, self.unit.definition)
        else:
            meant = [each for each in outline.definitions(text) if each.name in words]
        found = [each.name for each in meant if outline.is_unwritten(each.node)]
        return found[0] if len(found) == 1 else ""

    @cached_property
    def _folding(self) -> docstrings.Folding | None:
        about_them = isinstance(self.unit, Docstring) or (mentions_docstring(self.unit) and not self.unit.definition)
        return docstrings.Folding(but=self._unwritten) if self._python and not about_them else None

    @cached_property
    def _view(self) -> str:
        text = self.run.repo.text(self.unit.file)
        return self._folding.folded(text) if self._folding else text

    def _without_placeholder(self, code: str) -> str:
        """A small model would copy it."""
        for each in outline.find(self._view, self._unwritten) if self._unwritten else ():
            if isinstance(node := each.node, outline.Function) and outline.is_unwritten(node) and len(node.body) == 2:
                lines = [line.rstrip("\r\n") for line in Source(self._view).lines]
                head, body = lines[node.lineno - 1 : node.body[1].lineno - 1], lines[node.lineno - 1 : node.end_lineno]
                code = code.replace("\n".join(body), "\n".join(head).rstrip(), 1)
        return code

    @property
    def _whole(self) -> bool:
        limit = TINY_FILE if self.unit.definition else min(edits.WHOLE_FILE_BYTES, self.room // 2)
        return len(self._view) <= limit and not isinstance(self.unit, Docstring)

    @cached_property
    def _targets(self) -> list[str]:
        """The definitions to be changed. Without a plan: those that the request, a failure or a test names."""
        if self.unit.definition or self._whole or not self._python:
            return [name for name in [self.unit.definition] if name and outline.find(self._view, name)]
        tests = "\n".join(self._test_sources.values())
        named = (self._named_in(text) for text in (self.unit.behaviour, self._wrong, tests))
        return list(dict.fromkeys(name for names in named for name in names))[:4]

    @cached_property
    def _oversized(self) -> list[str]:
        shown = {name: outline.show(self._view, name) for name in self._targets if not self._whole}
        return [name for name, text in shown.items() if len(text) > self._share]

    @property
    def _share(self) -> int:
        """Of the prompt, for each target."""
        return min(OVERSIZED, self.room // 3 if len(self._targets) < 2 else self.room // 2 // len(self._targets))

    def _code(self) -> Iterator[str]:
        """What of the unit's own file must be shown."""
        file, view, subject = self.unit.file, self._view, f"{self.unit.behaviour}\n{self._wrong}"
        if isinstance(self.unit, Docstring):
            lines = docstrings.long_one(view, self.unit.definition) or range(0)
            text = "".join(Source(view).lines[lines.start - 1 : lines.stop - 1]) or outline.show(
                view, self.unit.definition
            )
            yield section(f"{file}: the docstring of {self.unit.definition}", excerpt(text, subject, self._share))
        elif self._whole:
            yield from [section(file, view)] * bool(view.strip())
        elif not self._python:
            yield self.run.repo.passages(file, subject, min(MAX_DOCUMENT, self.room // 2))
        else:
            if imports := outline.imports(view):
                yield section(f"{file}: its imports", imports, self.room // 9)
            for name in self._targets:
                title = f"{file}::{name}" + " (parts of it)" * (name in self._oversized)
                yield section(title, excerpt(outline.show(view, name), subject, self._share))
            if not self._targets and not self.unit.definition:
                yield section(f"{file} (parts of it)", excerpt(view, subject, min(MAX_DOCUMENT, self.room // 4)))

    def _opening(self) -> str:
        """The lines of the unwritten function that stay, so that the model need not write them out again.

        It ends inside the body, or a small model would close the block there. A token brings its own last space.
        """
        found = outline.find(self._view, self._unwritten) if self._unwritten and not self.unit.signature else []
        if len(found) != 1 or not isinstance(node := found[0].node, outline.Function):
            return ""
        lines, first = Source(self._view).lines, outline.span(node.body[0])
        head = lines[found[0].lines.start - 1 : (first.stop if outline.docstring(node) else first.start) - 1]
        indent = indent_of(lines[first.start - 1]).removesuffix(" ")
        return "".join(head).replace("\r", "").rstrip() + f"\n{indent}" if first.start > node.lineno else ""

    @cached_property
    def _test_sources(self) -> dict[str, str]:
        failing = [function_of(failure.id) for failure in self.report.tests.failures] if self.report else []
        names = dict.fromkeys((*self.work.frozen.ids[:200], *failing[: failures.MAX_FAILURES]))
        texts = {file: self.run.repo.text(file) for file in set(map(file_of, names))}
        return {name: outline.show(texts[file_of(name)], name.partition("::")[2].replace("::", ".")) for name in names}

    def _tests(self) -> Iterator[str]:
        """The same from one try to the next, where the failing ones are among them, so that a cache serves them."""
        repo, limit, sources = self.run.repo, min(9000, self.room // 6), self._test_sources
        small = [file for file in self.work.frozen.files if len(repo.text(file)) <= 1500 or not paths.is_python(file)]
        yield from (section(f"Tests that must pass: {file}", repo.text(file), limit) for file in small)
        names = [name for name in sources if sources[name] and file_of(name) not in small]
        usual = ([name for name in names if short_name(self.unit) in sources[name]] or names)[:MAX_TESTS]
        failing = {function_of(each.id) for each in self.report.tests.failures[:1]} if self.report else set()
        shown = "\n\n\n".join(sources[name] for name in usual)
        if shown:
            yield section("Tests that must pass", shown, limit)
        yield from (
            section(name, sources[name], limit)
            for name in failing
            if sources[name] not in shown[:limit] and name in names
        )

    def _used(self) -> Iterator[str]:
        """What the plan lists. Without one, the user's other --files, since nothing says how they relate."""
        repo, unit = self.run.repo, self.unit
        for reference in unit.uses[:MAX_HELPERS]:
            path, _, name = reference.partition("::")
            if reference != unit.label and not (self._whole and path == unit.file):
                # Code that is to be moved is needed in full.
                moved = not unit.definition or name.rpartition(".")[2] == unit.definition.rpartition(".")[2]
                brief = (
                    "" if moved or not paths.is_python(path) else _helper(path, repo.text(path), name, LONG_DEFINITION)
                )
                yield (
                    brief
                    or repo.definition(reference)
                    or (repo.overview(reference, 3000) if repo.text(reference) else "")
                )
        siblings = () if self._planned else self.units
        yield from (repo.overview(o.file, 3000) for o in siblings if o.file != unit.file and repo.text(o.file))

    def _helpers(self) -> Iterator[str]:
        """What the unit mentions of its own file, and the class around it."""
        if self._whole or not self._python:
            return
        unit, base = self.unit, self.run.gate.base.text(self.unit.file)
        owner = unit.definition.rpartition(".")[0]
        listed = {*self._targets, owner, *(reference.partition("::")[2] for reference in unit.uses)}
        code = "\n".join(outline.show(base, name) for name in self._targets)
        mentioned = (*self._named_in(unit.behaviour), *self._called_in(code), *self._named_in(self._wrong))
        shown = "\n".join(self._code())
        for name in [name for name in dict.fromkeys(mentioned) if name not in listed][:MAX_HELPERS]:
            if outline.show(self._view, name).split("\n", name.count("."))[-1] not in shown:
                yield _helper(unit.file, self._view, name, SHORT_HELPER)
        if owner:
            yield _helper(unit.file, self._view, f"{owner}.__init__", 2 * SHORT_HELPER) * (
                f"{owner}.__init__" not in listed
            )
            yield _helper(unit.file, self._view, owner, SHORT_HELPER)

    def _named_in(self, text: str) -> list[str]:
        """A short lower-case word in a sentence is more often English than a name, unless it is written as code."""
        words, as_code = set(re.findall(r"\w+", text)), set(re.findall(r"(?<=[`.])\w+|\w+(?=[`(])", text))
        ours = self.unit.definition.rpartition(".")[0] or self.unit.definition
        names = [name.rpartition(".") for name in dict.fromkeys(d.name for d in outline.definitions(self._view))]
        times = Counter(last for _, _, last in names)
        found = [
            f"{owner}{dot}{last}"
            for owner, dot, last in names
            if last in words
            and (last in as_code or not (last.isalpha() and last.islower()) or owner in ("", ours))
            and (times[last] == 1 or owner in ("", ours, *words))  # a method's name alone does not say whose
        ]
        return sorted(found, key=lambda name: not set(name.split(".")) <= words)

    def _called_in(self, code: str) -> list[str]:
        owner = self.unit.definition.rpartition(".")[0]
        used = {
            *re.findall(r"(?<![\w.])\w+", code),
            *(f"{owner}.{n}" for n in re.findall(r"(?:self|cls)\.(\w+)", code)),
        }
        return [each.name for each in outline.definitions(self._view) if each.name in used]


def _helper(path: str, text: str, name: str, limit: int) -> str:
    """A definition without its long docstring. Past `limit`, only its signatures."""
    text = docstrings.Folding().folded(text)
    if len(source := outline.show(text, name)) > limit:
        nodes: list[ast.stmt] = [each.node for each in outline.find(text, name)]
        return section(f"{path}::{name} (signatures)", outline.signatures(nodes), 3000)
    return section(f"{path}::{name}", source) if source else ""
