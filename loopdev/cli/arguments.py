"""What the parser cannot do: a default command, and options that take several files."""

import os
import re
from collections.abc import Collection
from difflib import get_close_matches

from loopdev.errors import BadInput, unknown

_SEVERAL = ("--reports", "--tests", "--files")


def normalized(args: list[str], commands: Collection[str]) -> list[str]:
    if not args or args[0] in ("-h", "--help", "--version"):
        return args or ["--help"]
    if args[0] not in commands:
        # A mistyped command must not become a paid run, and no feature is one plain word.
        if re.fullmatch(r"\w[\w-]*", args[0]) and (
            "--budget" not in " ".join(args) or get_close_matches(args[0], commands, cutoff=0.75)
        ):
            raise BadInput(f'{unknown("command", args[0], commands)} To run a feature: loopdev --budget USD "feature"')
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


def _is_path(arg: str) -> bool:
    """A file that exists or could, as against the feature's sentence."""
    return os.path.isfile(arg) or bool(re.fullmatch(r"\S*(?:/\S*|\.\w+)", arg))  # noqa: PTH113 - Path raises on a long name
