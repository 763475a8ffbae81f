"""A note, and the Markdown that it becomes. A model's words in it are never a link, an embed or markup."""

import datetime
import hashlib
import json
import re
from difflib import SequenceMatcher
from typing import Literal

from loopdev.ledger.documents import Record

FORMAT = 1
HOME = "loopdev"  # the one folder of a vault that is written
FOLDERS = {"learning": "Learnings", "guard rail": "Guard rails"}
LOGS = {"decision": "Decisions", "review": "CodeReview"}
DAILY = "Daily"
SAME = 0.8  # of their words, in order
_SPAN = r"`[^`\n]+`"  # of code

Job = Literal["code", "prose"]


class Note(Record):
    """Also a file of the outbox. A learning or a guard rail is a page; the others are entries of a log."""

    format: Literal[1] = 1
    kind: Literal["learning", "guard rail", "decision", "review"]
    title: str
    text: str
    job: Job
    project: str
    run: str
    day: datetime.date

    @property
    def mark(self) -> str:
        """Obsidian's id of a block. A page that has it has the note, so nothing is written twice."""
        return "^" + hashlib.sha256("\0".join((self.run, self.kind, self.title, self.text)).encode()).hexdigest()[:12]

    @property
    def name(self) -> str:
        """Fit for a file on any system, and for a wiki link."""
        words = " ".join(re.sub(r"[^\w ,'()+-]", " ", self.title).split())
        return words.encode()[:120].decode(errors="ignore").strip() or "Note"

    @property
    def scope(self) -> str:
        """A lesson may serve any project. A decision or a review holds only for its own."""
        return self.job if self.kind in FOLDERS else f"{self.job} {plain(self.project)}"

    @property
    def origin(self) -> str:
        day = f"[[{HOME}/{DAILY}/{self.day}|{self.day}]]"
        return f"- From run {plain(self.run)}, on {self.job} in {plain(self.project)}, {day} {self.mark}\n"

    def page(self) -> str:
        head = front_matter(kind=self.kind, job=self.job, project=self.project, run=self.run, created=str(self.day))
        return f"{head}# {plain(self.title)}\n\n{self._body}\n\n{self.origin}"

    def entry(self) -> str:
        return f"\n## {plain(self.title)}\n\n{self._body}\n\n{self.origin}"

    def repeats(self, text: str) -> bool:
        """A lesson with another number, or a negation more, is another lesson."""
        ours, theirs = (re.findall(r"\w+", each.lower()) for each in (self.text, text))
        telling = [
            [word for word in each if re.fullmatch(r"\d+|no|not|never|t|without", word)] for each in (ours, theirs)
        ]
        return telling[0] == telling[1] and SequenceMatcher(None, ours, theirs, autojunk=False).ratio() >= SAME

    @property
    def _body(self) -> str:
        return "\n".join(re.sub(r"^(?=#|---|===|- From run)", r"\\", plain(line)) for line in self.text.splitlines())


ORIGIN = re.compile(r"(?m)^- From run (?P<run>\S+), on (?P<job>code|prose) in (?P<project>.*), \[\[.*\n?")


def front_matter(**values: str) -> str:
    """A JSON string is a YAML string."""
    lines = (f"{key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in values.items())
    return f"---\nformat: {FORMAT}\n{''.join(lines)}tags: [loopdev]\n---\n"


def plain(text: str) -> str:
    """One line. Plugins run fenced blocks, and spans of code that start with = or $=."""
    line = re.sub(r"`{3,}|~{3,}|`(?=\$?=)", "'", " ".join(text.split()))
    return re.sub(rf"({_SPAN})|[\[<]", lambda found: found[1] or f"\\{found[0]}", line)


def as_written(text: str) -> str:
    """Without the escapes of `plain`, which a model would copy."""
    return re.sub(rf"({_SPAN})|\\([\[<])", r"\1\2", text)
