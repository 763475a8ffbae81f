"""What an edit was asked to do, which decides what it may take away."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

_REMOVAL = re.compile(
    r"(?i)\b(?:remov|delet|drop|strip|los(?:e|es|ing)\b|stop|rid\b|eliminat|omit|skip|disabl|replac|instead|without|"
    r"no\b|never|not\b|\w+n't|allow|accept|permit|obsolete|stale|redundant|unused|unnecessary|dead\b|take\w* out)"
)
_KEEPING = re.compile(
    r"(?i)\b(?:keep|still|as before|unchanged|preserv|retain|stays?\b|"
    r"(?:not|never|n't|without) (?:be )?(?:remov|delet|drop|los|chang|touch|break|alter))"
)
_SCRIPT = re.compile(
    r"(?i)__main__|\bscript\b|\bprogram\b|command.line|\bCLI\b|python3? (?:-m|\S+\.py)|entry.point|"
    r"\bmain (?:block|guard)|\b(?:run|executed?) (?:it )?directly|when (?:it is )?(?:run|executed)"
)
_NEW_DOCSTRING = re.compile(
    r"(?i)\b(?:add|updat|extend|chang|fix|correct|rewrit|writ|edit|improv|giv)\w*\s+"
    r"(?:it\s+)?(?:(?:an?|the|its|new|own|full|\w+'s)\s+)*doc-?(?:string|test)|"
    r"\b(?:add|say|mention|note|document|explain)\b[^.;]*\b(?:to|in) (?:the|its) doc-?string"
)


@dataclass(frozen=True)
class Intent:
    """`request` is the task in words, and `failures` what the checks said of the code.

    `original` is the file before the run. Only what it has is protected, so that a model can redo its own work.
    """

    request: str = ""
    failures: str = ""
    original: str | None = None
    must_change: bool = True  # else a reply that only repeats the code may mean that the code is right

    def removes(self, words: Iterable[str]) -> bool:
        """Whether a sentence of the request speaks of doing without something that one of `words` names."""
        stems = {_stem(word) for word in words if len(word) > 2}
        return any(_stem(word) in stems for each in self._removals for word in re.findall(r"\w+", each))

    def blames(self, line: str) -> bool:
        """Whether a traceback or a finding quotes it."""
        return len(line := line.strip()) > 5 and line in self.failures

    @property
    def wants_a_script(self) -> bool:
        return bool(_SCRIPT.search(self.request))

    @property
    def wants_a_new_docstring(self) -> bool:
        return bool(_NEW_DOCSTRING.search(self.request))

    @property
    def _removals(self) -> list[str]:
        sentences = re.split(r"[.;!?]\s|\n\s*\n|\n\s*[-*] |,? but ", self.request)
        return [each for each in sentences if _REMOVAL.search(each) and not _KEEPING.search(each)]


def _stem(word: str) -> str:
    return re.sub(r"(?<=\w{3})(?:ation|ate[sd]?|ing|e[sd]?|s)$", "", word.lower())


UNSTATED = Intent()
