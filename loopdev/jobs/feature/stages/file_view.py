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
from loopdev.languages.python.syntax import docstrings, outline
from loopdev.languages.python.testing.identity import file_of, function_of
from loopdev.ledger.documents import Unit
from loopdev.scorer.report import Report
from loopdev.workspace import paths
from loopdev.workspace.source import Source, indent_of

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
    def python(self) -> bool:
        return paths.is_python(self.unit.file)

    @cached_property
    def wrong(self) -> str:
        return failures.problems(self.report, self.unit.file) if self.report else ""

    @cached_property
    def unwritten(self) -> str:
        """The function that the unit is to fill in, where the base has it as a placeholder."""
        text = self.run.gate.base.text(self.unit.file) if self.unit.file.endswith(".py") else ""
        words = set(re.findall(r"\w+", self.unit.behaviour))
        if self.unit.definition:
            meant = outline.find(text, self.unit.definition)
        else:  # not a method, which may be left to subclasses
            meant = [each for each in outline.definitions(text) if each.name in words]
        found = [each.name for each in meant if outline.is_unwritten(each.node)]
        return found[0] if len(found) == 1 else ""

    @cached_property
    def folding(self) -> docstrings.Folding | None:
        about_them = isinstance(self.unit, Docstring) or (mentions_docstring(self.unit) and not self.unit.definition)
        return docstrings.Folding(but=self.unwritten) if self.python and not about_them else None

    @cached_property
    def text(self) -> str:
        """The file, with its long docstrings folded."""
        text = self.run.repo.text(self.unit.file)
        return self.folding.folded(text) if self.folding else text

    @property
    def whole(self) -> bool:
        limit = TINY_FILE if self.unit.definition else min(text_edits.WHOLE_FILE_BYTES, self.room // 2)
        return len(self.text) <= limit and not isinstance(self.unit, Docstring)

    @cached_property
    def targets(self) -> list[str]:
        """The definitions to be changed. Without a plan: those that the request, a failure or a test names."""
        if self.unit.definition or self.whole or not self.python:
            return [name for name in [self.unit.definition] if name and outline.find(self.text, name)]
        tests = "\n".join(self.test_sources.values())
        named = (self.named_in(text) for text in (self.unit.behaviour, self.wrong, tests))
        return list(dict.fromkeys(name for names in named for name in names))[:4]

    @cached_property
    def oversized(self) -> list[str]:
        shown = {name: outline.show(self.text, name) for name in self.targets if not self.whole}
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
        return {name: outline.show(texts[file_of(name)], name.partition("::")[2].replace("::", ".")) for name in names}

    def code(self) -> Iterator[str]:
        """What of the unit's own file must be shown."""
        file, view, subject = self.unit.file, self.text, f"{self.unit.behaviour}\n{self.wrong}"
        if isinstance(self.unit, Docstring):
            lines = docstrings.long_one(view, self.unit.definition) or range(0)
            text = "".join(Source(view).lines[lines.start - 1 : lines.stop - 1])
            text = text or outline.show(view, self.unit.definition)
            yield section(f"{file}: the docstring of {self.unit.definition}", excerpt(text, subject, self._share))
        elif self.whole:
            yield from [section(file, view)] * bool(view.strip())
        elif not self.python:
            yield self.run.repo.passages(file, subject, min(MAX_DOCUMENT, self.room // 2))
        else:
            if imports := outline.imports(view):
                yield section(f"{file}: its imports", imports, self.room // 9)
            for name in self.targets:
                title = f"{file}::{name}" + " (parts of it)" * (name in self.oversized)
                yield section(title, excerpt(outline.show(view, name), subject, self._share))
            if not self.targets and not self.unit.definition:
                yield section(f"{file} (parts of it)", excerpt(view, subject, min(MAX_DOCUMENT, self.room // 4)))

    def without_placeholder(self, code: str) -> str:
        """A small model would copy it."""
        for each in outline.find(self.text, self.unwritten) if self.unwritten else ():
            if isinstance(node := each.node, outline.Function) and outline.is_unwritten(node) and len(node.body) == 2:
                lines = [line.rstrip("\r\n") for line in Source(self.text).lines]
                head, body = lines[node.lineno - 1 : node.body[1].lineno - 1], lines[node.lineno - 1 : node.end_lineno]
                code = code.replace("\n".join(body), "\n".join(head).rstrip(), 1)
        return code

    def opening(self) -> str:
        """The lines of the unwritten function that stay, so that the model need not write them out again.

        It ends inside the body, or a small model would close the block there. A token brings its own last space.
        """
        found = outline.find(self.text, self.unwritten) if self.unwritten and not self.unit.signature else []
        if len(found) != 1 or not isinstance(node := found[0].node, outline.Function):
            return ""
        lines, first = Source(self.text).lines, outline.span(node.body[0])
        head = lines[found[0].lines.start - 1 : (first.stop if outline.docstring(node) else first.start) - 1]
        indent = indent_of(lines[first.start - 1]).removesuffix(" ")
        return "".join(head).replace("\r", "").rstrip() + f"\n{indent}" if first.start > node.lineno else ""

    def named_in(self, text: str) -> list[str]:
        """A short lower-case word in a sentence is more often English than a name, unless it is written as code."""
        words, as_code = set(re.findall(r"\w+", text)), set(re.findall(r"(?<=[`.])\w+|\w+(?=[`(])", text))
        ours = self.unit.definition.rpartition(".")[0] or self.unit.definition
        names = [name.rpartition(".") for name in dict.fromkeys(d.name for d in outline.definitions(self.text))]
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
        used = {
            *re.findall(r"(?<![\w.])\w+", code),
            *(f"{owner}.{n}" for n in re.findall(r"(?:self|cls)\.(\w+)", code)),
        }
        return [each.name for each in outline.definitions(self.text) if each.name in used]
