"""Counts and lists, in words for a person."""

from collections.abc import Sequence


def counted(number: int, noun: str, plural: str = "") -> str:
    """Such as "1 test" and "8 files"."""
    return f"{number:,} {noun if number == 1 else plural or f'{noun}s'}"


def some_of(names: Sequence[str], most: int = 3) -> str:
    """Such as "a, b, c and 4 more"."""
    shown = ", ".join(names[:most])
    return f"{shown} and {len(names) - most} more" if len(names) > most else shown
