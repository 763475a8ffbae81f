"""--continuous: a file of tasks, taken a line at a time. Each builds on the last that ended ready."""

import hashlib
import logging
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from loopdev import atomic, text_files
from loopdev.errors import BadInput
from loopdev.queue import jobs as rows
from loopdev.queue.adding import MAX_BYTES, Adder, task_in
from loopdev.queue.admission import fits
from loopdev.queue.jobs import OPEN, Job, State
from loopdev.queue.tables import jobs
from loopdev.scorer.stop import Outcome

log = logging.getLogger(__name__)

_FED = "file:"  # how the `source` of its jobs starts


@dataclass
class TaskFeed:
    path: Path
    adder: Adder
    _said: str = field(default="", init=False)

    def on_idle(self) -> bool:
        """For a worker with nothing to do. False once a task cannot start, which is for want of money."""
        try:
            return self.add_next()
        except BadInput as error:  # the person can still fix the file
            self._warn_once(f"{self.path}: {error}")
            return True

    def add_next(self) -> bool:
        """Raises BadInput."""
        with self.adder.database.begin() as c:
            fed = rows.listed(c, jobs.c.source.startswith(_FED))
        text, _ = self._read()
        line = next((line for line in _lines(text) if task_in(line)), "")
        source = _FED + hashlib.sha256(text.encode()).hexdigest()
        if fed and fed[-1].state in OPEN:
            if line and fed[-1].source == source and not fed[-1].run:  # we died before the line was taken out
                self._remove_line(line)
            with self.adder.database.begin() as c:
                return fed[-1].state == State.RUNNING or fits(fed[-1], rows.Money.of(c))
        if not line:
            self._warn_once(f"Waiting for a task in {self.path}. Ctrl-C ends it.")
            return True
        request = replace(self.adder.request, feature=task_in(line))
        if after := self._built_on(fed):
            request = replace(request, base="HEAD", include_dirty=False)
        adder = replace(self.adder, request=request, after=after)
        adder.store([replace(adder.draft(), source=source)])
        self._remove_line(line)
        self._said = ""
        return True

    def _built_on(self, fed: list[Job]) -> int | None:
        repository = self.adder.repository
        job = next((job for job in reversed(fed) if job.state == Outcome.READY and not job.cleared), None)
        return job.id if job and job.commit and not repository.contains(self.adder.request.base, job.commit) else None

    def _read(self) -> tuple[str, str]:
        return text_files.read_text(self.path, MAX_BYTES) if self.path.exists() else ("", "utf-8")

    def _remove_line(self, line: str) -> None:
        """From the file as it is now, since somebody may have added to it."""
        text, encoding = self._read()
        lines = _lines(text)
        if found := next((each for each in lines if task_in(each) == task_in(line)), None):
            lines.remove(found)
            mark = "\ufeff" if found.startswith("\ufeff") else ""
            atomic.write(self.path.resolve(), (mark + "".join(lines)).encode(encoding))

    def _warn_once(self, text: str) -> None:
        if text != self._said:
            log.warning("%s", text)
        self._said = text


def _lines(text: str) -> list[str]:
    return re.findall(r"[^\r\n]*(?:\r\n?|\n|$)", text)
