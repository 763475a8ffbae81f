"""What the coder sees of the file that it is to change."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from loopdev.editing import text_edits
from loopdev.editing.excerpt import excerpt
from loopdev.editing.repomap import section
from loopdev.engine import failures
from loopdev.jobs.feature.context import Run, Work
from loopdev.jobs.feature.stages.units import Docstring, mentions_docstring
from loopdev.languages.interface import Language
from loopdev.languages.registry import language_of
from loopdev.languages.test_ids import file_of, function_of, name_of
from loopdev.ledger.documents import Unit
from loopdev.scorer.report import Report
from loopdev.workspace.source import Source

# In bytes.
TINY_FILE = 2000  # shown whole, even for one definition of it
MAX_DOCUMENT = 6000
OVERSIZED = 16_000  # or a third of the window: shown in parts, and changed by search and replace


@dataclass(frozen=True)
class FileView:
    """Of the worktree as it stands. `report` is what was wrong last time, and `room` the bytes that the model takes."""

    run: Run
    work: Work
    unit: Unit
    report: Report | None
    room: int

    @property
    def language(self) -> Language:
        return language_of(self.unit.file)

    @cached_property
    def original(self) -> str:
        """The file's text on the base, where it may have had another name."""
        return self.run.gate.base.text(self.work.path_on_base(self.unit.file))

    @cached_property
    def wrong(self) -> str:
        return failures.problems(self.report, self.unit.file) if self.report else ""

    @cached_property
    def unwritten(self) -> str:
        """The function that the unit is to fill in, where the base has it as a placeholder."""
        text = self.original if self.language.has_bodies(self.unit.file) else ""
        words = set(re.findall(r"\w+", self.unit.behaviour))
        if self.unit.definition:
            meant = self.language.find(text, self.unit.definition)
        else:  # not a method, which may be left to subclasses
            meant = [each for each in self.language.definitions(text) if each.name in words]
        found = [each.name for each in meant if each.is_placeholder]
        return found[0] if len(found) == 1 else ""

    @cached_property
    def folded_but(self) -> str | None:
        """The definition whose long docstring is shown, or None where all are."""
        about_them = isinstance(self.unit, Docstring) or (mentions_docstring(self.unit) and not self.unit.definition)
        return None if about_them else self.unwritten

    @cached_property
    def text(self) -> str:
        """The file, with its long docstrings folded."""
        text = self.run.repo.text(self.unit.file)
        return text if self.folded_but is None else self.language.folded(text, self.folded_but)

    @property
    def whole(self) -> bool:
        limit = TINY_FILE if self.unit.definition else min(text_edits.WHOLE_FILE_BYTES, self.room // 2)
        return len(self.text) <= limit and not isinstance(self.unit, Docstring)

    @cached_property
    def targets(self) -> list[str]:
        """The definitions to be changed. Without a plan: those that the request, a failure or a test names."""
        if self.unit.definition or self.whole or not self.language.has_outlines:
            return [name for name in [self.unit.definition] if name and self.language.find(self.text, name)]
        tests = "\n".join(self.test_sources.values())
        named = (self.named_in(text) for text in (self.unit.behaviour, self.wrong, tests))
        return list(dict.fromkeys(name for names in named for name in names))[:4]

    @cached_property
    def oversized(self) -> list[str]:
        shown = {name: self.language.show(self.text, name) for name in self.targets if not self.whole}
        return [name for name, text in shown.items() if len(text) > self._share]

    @property
    def _share(self) -> int:
        """Of the prompt, for each target."""
        return min(OVERSIZED, self.room // 3 if len(self.targets) < 2 else self.room // 2 // len(self.targets))

    @cached_property
    def test_sources(self) -> dict[str, str]:
        failing = [function_of(failure.id) for failure in self.report.tests.failures] if self.report else []
        names = dict.fromkeys((*self.work.frozen.ids[:200], *failing[: failures.MAX_FAILURES]))
        texts = {file: self.run.repo.text(file) for file in set(map(file_of, names))}
        return {name: language_of(file_of(name)).show(texts[file_of(name)], name_of(name)) for name in names}

    def code(self) -> Iterator[str]:
        """What of the unit's own file must be shown."""
        file, view, subject = self.unit.file, self.text, f"{self.unit.behaviour}\n{self.wrong}"
        if isinstance(self.unit, Docstring):
            lines = self.language.long_docstring(view, self.unit.definition) or range(0)
            text = "".join(Source(view).lines[lines.start - 1 : lines.stop - 1])
            text = text or self.language.show(view, self.unit.definition)
            yield section(f"{file}: the docstring of {self.unit.definition}", excerpt(text, subject, self._share))
        elif self.whole:
            if view.strip():
                yield section(file, view)
        elif not self.language.has_outlines:
            yield self.run.repo.passages(file, subject, min(MAX_DOCUMENT, self.room // 2))
        else:
            if self.folded_but is None and self.targets:  # the docstring that is meant may be the module's own
                first = min(each.lines.start for each in self.language.definitions(view))
                top = "".join(Source(view).lines[: first - 1])
                yield section(f"{file}: its top", excerpt(top, subject, min(MAX_DOCUMENT, self.room // 4)))
            if imports := self.language.imports(view):
                yield section(f"{file}: its imports", imports, self.room // 9)
            for name in self.targets:
                title = f"{file}::{name}" + (" (parts of it)" if name in self.oversized else "")
                yield section(title, excerpt(self.language.show(view, name), subject, self._share))
            if not self.targets and not self.unit.definition:
                yield section(f"{file} (parts of it)", excerpt(view, subject, min(MAX_DOCUMENT, self.room // 4)))

    def without_placeholder(self, code: str) -> str:
        """A small model would copy it."""
        return self.language.without_placeholder(self.text, self.unwritten, code) if self.unwritten else code

    def opening(self) -> str:
        """The lines of the unwritten function that stay, so that the model need not write them out again."""
        return self.language.opening(self.text, self.unwritten) if self.unwritten and not self.unit.signature else ""

    def named_in(self, text: str) -> list[str]:
        """A short lower-case word in a sentence is more often English than a name, unless it is written as code."""
        words, as_code = set(re.findall(r"\w+", text)), set(re.findall(r"(?<=[`.])\w+|\w+(?=[`(])", text))
        ours = self.unit.definition.rpartition(".")[0] or self.unit.definition
        names = [name.rpartition(".") for name in dict.fromkeys(d.name for d in self.language.definitions(self.text))]
        times = Counter(last for _, _, last in names)
        found = [
            f"{owner}{dot}{last}"
            for owner, dot, last in names
            if last in words
            and (last in as_code or not (last.isalpha() and last.islower()) or owner in ("", ours))
            and (times[last] == 1 or owner in ("", ours, *words))  # a method's name alone does not say whose
        ]
        return sorted(found, key=lambda name: not set(name.split(".")) <= words)

    def called_in(self, code: str) -> list[str]:
        owner = self.unit.definition.rpartition(".")[0]
        used = self.language.names_used(code, owner)
        return [each.name for each in self.language.definitions(self.text) if each.name in used]
