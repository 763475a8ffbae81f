"""What a step may do, from Claude Code's `permission_mode` and `allowed_tools`. Every step may read."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal

Mode = Literal["default", "acceptEdits", "dontAsk", "plan", "bypassPermissions"]

_TOOL = re.compile(r"([\w*-]+)(?:\((.*?)\))?(?:[\s,]+|$)", re.DOTALL)
_LOOKING = ("Read", "Grep", "Glob", "LS")
_EDITING = ("Edit", "Write", "MultiEdit", "NotebookEdit")
KNOWN = (*_LOOKING, *_EDITING, "Bash")
# Claude Code has these, and a step does without.
LACKING = ("WebFetch", "WebSearch", "Task", "Agent", "TodoWrite", "Skill", "SlashCommand", "BashOutput", "KillShell")


@dataclass(frozen=True)
class Permissions:
    """Patterns of the files that it may change and of the commands that it may run. `*` is any."""

    files: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    trusted: bool = False  # with CI files and agents' instructions

    @classmethod
    def of(cls, mode: Mode, allowed: Sequence[str] | None, *, confined: bool) -> "Permissions":
        """Without a sandbox, a command runs only on the author's word."""
        named = [each for entry in allowed or () for each in tools(entry)]
        files = tuple(pattern or "*" for name, pattern in named if name in _EDITING)
        commands = tuple(pattern or "*" for name, pattern in named if name == "Bash")
        trusted = mode == "bypassPermissions"
        if mode == "plan":
            return cls()
        if mode in ("default", "dontAsk"):
            return cls(files, commands)
        if allowed is None:
            return cls(("*",), ("*",) if confined or trusted else (), trusted)
        only_commands = bool(named) and all(name not in (*_LOOKING, *_EDITING) for name, _ in named)
        return cls(("*",) if only_commands else files, commands, trusted)

    def may_run(self, line: str) -> bool:
        """Each command of a line must be allowed, and none may hide another."""
        if "*" in self.commands:
            return True
        if re.search(r"`|\$\(|[<>]\(", line):
            return False
        try:
            parts = [part for each in line.splitlines() for part in _commands(each)]
        except ValueError:
            return False
        return bool(parts) and all(any(_covers(pattern, part) for pattern in self.commands) for part in parts)


def tools(entry: str) -> list[tuple[str, str]]:
    """The names and patterns in an entry such as `Read, Bash(npm test:*)`. Raises ValueError."""
    found, text, position = [], entry.strip(), 0
    while position < len(text):
        if not (match := _TOOL.match(text, position)):
            raise ValueError(f"{entry!r} is not a tool, such as Edit or Bash(npm test:*)")
        found.append((match[1], (match[2] or "").strip()))
        position = match.end()
    return found


def _commands(line: str) -> Iterator[str]:
    lexer = shlex.shlex(re.sub(r"\s\d?>(?:&\d|\s?/dev/null)(?=\s|$)", "", line), posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    words: list[str] = []
    for word in (*lexer, ";"):
        if word and not word.strip(";&|()"):
            if words:
                yield " ".join(words)
            words = []
        elif word and not word.strip("<>&|;()"):
            raise ValueError("a redirection")
        else:
            words.append(word)


def _covers(pattern: str, command: str) -> bool:
    stem = re.sub(r"[: ]\*$", "", pattern := re.sub("[\"']", "", pattern))
    return any(
        fnmatchcase(command, each.replace("[", "[[]")) for each in (stem, *([f"{stem} *"] if stem != pattern else []))
    )
