"""What the parser cannot do: a default command, and options that take several files."""

import os
import re
from collections.abc import Collection
from difflib import get_close_matches

from loopdev.errors import BadInput, unknown

_SEVERAL = ("--reports", "--tests", "--files")
_NAMING = (*_SEVERAL, "--run-dir", "--base", "--check")
_WORD = re.compile(r"\w[\w-]*")


def normalized(args: list[str], commands: Collection[str]) -> list[str]:
    if not args or args[0] in ("-h", "--help", "--version"):
        return args or ["--help"]
    if args[0] not in commands:
        if _WORD.fullmatch(args[0]) and "--budget" not in " ".join(args):
            _refuse(args[0], commands)
        # A mistyped command must not become a paid run. After an explicit `run`, any word is a feature.
        for before, word in zip(["", *args], args, strict=False):
            if _WORD.fullmatch(word) and before not in _NAMING and get_close_matches(word, commands, cutoff=0.75):
                _refuse(word, commands)
        args = ["run", *args]
    spread: list[str] = []
    option = None
    for arg in args:
        if arg.startswith("-") or "--" in spread:
            option = arg if arg in _SEVERAL else None
        elif option and spread[-1] != option:
            if option == "--reports" or _is_path(arg):
                spread.append(option)
            else:
                option = None
        spread.append(arg)
    return spread


def _refuse(word: str, commands: Collection[str]) -> None:
    problem = f"the command {word!r} comes first." if word in commands else unknown("command", word, commands)
    raise BadInput(f'{problem} To run a feature, type: loopdev run --budget USD "feature"')


def _is_path(arg: str) -> bool:
    """A file that exists or could, as against the feature's sentence."""
    return os.path.isfile(arg) or bool(re.fullmatch(r"\S*(?:/\S*|\.\w+)", arg))  # noqa: PTH113 - Path raises on a long name
