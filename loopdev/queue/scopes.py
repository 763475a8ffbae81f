"""Whether two jobs could change the same file."""

import re
from collections.abc import Collection, Iterator
from functools import cache
from itertools import product

from loopdev.workspace.paths import is_within

Scope = tuple[str, ...]


class Scopes:
    """Nearly any two patterns share some odd path, such as docs/src/a.md/b.py. So only likely ones are tried.

    Those are the repository's `files`, and new files at the places and with the names that the patterns spell out.
    """

    def __init__(self, files: Collection[str]) -> None:
        self._within = cache(lambda scope: frozenset(path for path in files if is_within(path, scope)))
        self.overlap = cache(self._overlap)

    def _overlap(self, ours: Scope, theirs: Scope) -> bool:
        """A job with no scope has claimed nothing."""
        if not (ours and theirs):
            return False
        patterns = product(*([each for each in scope if not each.startswith("!")] for scope in (ours, theirs)))
        new = (path for a, b in patterns for path in (*_likely(a, b), *_likely(b, a)))
        share_a_new_file = any(is_within(path, ours) and is_within(path, theirs) for path in new)
        return share_a_new_file or not self._within(ours).isdisjoint(self._within(theirs))


def _likely(place: str, name: str) -> Iterator[str]:
    name = _filled(name.rstrip("/").rpartition("/")[2], "x")
    yield from (_filled(place, "x"), _filled(place, name), _filled(place, name.partition(".")[0]))
    if place.endswith("/") or "." not in place.rpartition("/")[2]:
        yield f"{_filled(place, 'x')}/{name}"


def _filled(pattern: str, filler: str) -> str:
    """A path that it matches, with `filler` for each star of its last part."""
    plain = re.sub(r"\[([^]!^])[^]]*]", r"\1", pattern.strip().removeprefix("./").strip("/")).replace("?", "x")
    folder, slash, last = plain.replace("**/", "").rpartition("/")
    return folder.replace("*", "x") + slash + re.sub(r"\*+", lambda _: filler, last)
