"""Results about the base, kept between runs. Losing them costs only time."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import platformdirs
from pydantic import TypeAdapter

from loopdev import __version__, atomic

T = TypeVar("T")


@dataclass(frozen=True)
class ResultCache:
    """`scope` is everything besides the key that a result depends on: the base's tree and the environment."""

    scope: str
    held: dict[str, Any] = field(default_factory=dict)

    def __call__(self, key: str, compute: Callable[[], T], kind: type[T]) -> T:
        if key not in self.held:
            self.held[key] = self._stored(key, compute, TypeAdapter(kind))
        value: T = self.held[key]
        return value

    def _stored(self, key: str, compute: Callable[[], T], adapter: TypeAdapter[T]) -> T:
        path = cache_path("base", f"{self.scope} {key}")
        with suppress(OSError, ValueError):
            return adapter.validate_json(path.read_bytes())
        value = compute()
        with suppress(OSError):
            atomic.write(path, adapter.dump_json(value))
        return value


def cache_path(kind: str, key: str) -> Path:
    digest = hashlib.sha256(os.fsencode(f"{__version__} {key}")).hexdigest()[:32]
    return platformdirs.user_cache_path("loopdev").resolve() / kind / digest
