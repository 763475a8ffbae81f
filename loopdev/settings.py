"""Settings, strongest first: flags, LOOPDEV_* variables, the repository's file, the user's own file."""

import os
import tomllib
from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal

import platformdirs
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from loopdev.errors import BadInput, unknown
from loopdev.money import MAX_USD

MAX_BYTES = 1_000_000

Usd = Annotated[Decimal, Field(ge=0, le=MAX_USD, allow_inf_nan=False)]
Percent = Annotated[float, Field(ge=0, le=100, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=1)]
Effort = Literal["minimal", "moderate", "maximum"]


def _names_a_report(command: str) -> str:
    if "{junit}" not in command:
        raise ValueError("it must hold {junit}, where the runner is to write its report")
    return command


class _Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class OwnPrice(_Strict):
    """Dollars per million tokens."""

    input: Usd
    output: Usd


class Settings(_Strict):
    format: Literal[1] = 1
    budget: Usd | None = None
    score: Percent = 90
    max_iters: Count = 10
    patience: Count = 2
    effort: Effort = "moderate"
    dry_cost: Usd = Decimal("0.01")
    test_timeout: Count | None = None
    test_command: Annotated[str, AfterValidator(_names_a_report)] | None = None
    checks: list[str] = []
    lenses: list[Literal["tech-debt", "ai-first"]] = []
    memory_mb: Count = 8192
    sandbox: bool = True
    models: dict[str, str | list[str]] = {}
    weights: dict[str, Annotated[float, Field(ge=0, le=1000, allow_inf_nan=False)]] = {}
    floors: dict[str, Percent] = {}
    claude_auth: Literal["auto", "login", "key"] = "auto"
    ollama_window: Annotated[int, Field(ge=2048)] = 16384
    osv_url: str = "https://api.osv.dev/v1/query"
    prices: dict[str, OwnPrice] = {}
    endpoints: dict[str, str] = {}


# A cloned repository must not choose where code is sent, who pays, what a token costs, or to go unconfined.
USER_ONLY = frozenset({"claude_auth", "osv_url", "sandbox", "prices", "endpoints"})
_TABLES = frozenset({"models", "weights", "floors", "prices", "endpoints"})


def user_file() -> Path:
    return platformdirs.user_config_path("loopdev") / "config.toml"


def load(checkout: Path, flags: Mapping[str, object]) -> Settings:
    """Merge every source. A flag that is None was not given. Tables are merged by key, and `checks` add up."""
    merged: dict[str, Any] = {}
    for layer in (
        _checked(_read(user_file()), f"{user_file()}: {{key}}"),
        _repository(checkout),
        _checked(_environment(), "LOOPDEV_{variable}"),
        _checked({key: value for key, value in flags.items() if value is not None}, "--{flag}"),
    ):
        for key, value in layer.items():
            if key == "checks":
                merged[key] = [*merged.get(key, ()), *value]
            else:
                merged[key] = {**merged.get(key, {}), **value} if key in _TABLES else value
    return Settings(**merged)


def _environment() -> dict[str, Any]:
    names = Settings.model_fields.keys() - _TABLES - {"format", "checks", "lenses"}
    return {name: value for name in names if (value := os.environ.get(f"LOOPDEV_{name.upper()}"))}


def _repository(checkout: Path) -> dict[str, Any]:
    path = checkout / "loopdev.toml"
    if path.exists():
        values = _read(path)
    else:
        path = checkout / "pyproject.toml"
        tools = _read(path).get("tool")
        values = tools.get("loopdev", {}) if isinstance(tools, dict) else {}
    values = _checked(values, f"{path}: {{key}}")
    if refused := sorted(USER_ONLY & values.keys()):
        raise BadInput(f"{path}: a repository cannot set {refused[0]!r}. Move it to {user_file()}.")
    return values


def _read(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise BadInput(f"{path} is larger than {MAX_BYTES:,} bytes, the limit for a settings file.")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, RecursionError) as error:
        raise BadInput(f"cannot read {path} as TOML in UTF-8: {error}") from error


def _checked(values: dict[str, Any], where: str) -> dict[str, Any]:
    """Validate one source alone, so that an error can name it. `where` is how that source spells a key."""
    try:
        Settings.model_validate(values)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        key = ".".join(map(str, error["loc"]))
        spellings = {"{key}": key, "{flag}": key.replace("_", "-"), "{variable}": key.upper()}
        for field, spelling in spellings.items():
            where = where.replace(field, spelling)
        if error["type"] == "extra_forbidden":
            owner = Settings if len(error["loc"]) == 1 else OwnPrice
            raise BadInput(f"{where}: {unknown('key', str(error['loc'][-1]), owner.model_fields)}") from None
        raise BadInput(
            f"{where} cannot be {error['input']!r}: {error['msg'].removeprefix('Value error, ').lower()}."
        ) from None
    return values
