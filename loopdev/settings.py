"""Settings, strongest first: flags, LOOPDEV_* variables, the repository's file, the user's own file."""

import os
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal

import platformdirs
import tomli
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from loopdev import text_files
from loopdev.currency import MAX_USD
from loopdev.errors import BadInput, unknown

MAX_BYTES = 1_000_000
FILES = ("loopdev.toml", "pyproject.toml")
NO_REASON = "no reason was given"


def _checked_acceptances(reasons: dict[str, str]) -> dict[str, str]:
    for name, reason in reasons.items():
        if not re.fullmatch(r"[0-9a-f]{12}", name):
            raise ValueError(
                "a finding's id has 12 characters from 0-9 and a-f, and is shown beside the finding, "
                "so it cannot name a failing test or a check that could not run"
            )
        if not reason.strip():
            raise ValueError("each accepted finding needs a reason")
    return reasons


Acceptances = Annotated[dict[str, str], AfterValidator(_checked_acceptances)]
Usd = Annotated[Decimal, Field(ge=0, le=MAX_USD, allow_inf_nan=False)]
Percent = Annotated[float, Field(ge=0, le=100, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=1)]
Port = Annotated[int, Field(ge=1024, le=65535)]  # the sandbox has no privilege to offer a lower one
CommandLine = Annotated[str, Field(min_length=1)]
Effort = Literal["minimal", "moderate", "maximum"]
Depth = Literal["auto", "short", "full"]


class Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class OwnPrice(Strict):
    """Dollars per million tokens."""

    input: Usd
    output: Usd


def _about(description: str, default: Any = None) -> Any:
    return Field(default, description=description)


class Settings(Strict):
    """loopdev.toml, [tool.loopdev] in pyproject.toml, or the user's own config.toml."""

    format: Literal[1] = _about("the version of this format", 1)
    budget: Usd | None = _about("the cap of a run, in dollars")
    score: Percent = _about("the aggregate that the gate needs", 90)
    max_iters: Count = _about("the most iterations of a run", 10)
    patience: Count = _about("a run stops after this many iterations without progress", 2)
    effort: Effort = _about(
        "minimal: no review. moderate: review and judge. maximum: also mutation and a trial user", "moderate"
    )
    depth: Depth = _about("short: a tight context and fewer requests. auto: short for a small, clear change", "auto")
    dry_cost: Usd = _about("what a saved report without cost_usd costs", Decimal("0.01"))
    project: str | None = _about("the project's folder, from the top of the repository")
    carry: list[str] = _about("patterns of ignored files that the tests need, beyond those that are found", [])
    protected: list[str] = _about("patterns of more files that no model may write", [])
    scope: list[str] = _about("patterns, as in .gitignore, of the only files that a run may change", [])
    max_turns: Count = _about("the most requests of one step of a loop", 30)
    coder_turns: Annotated[int, Field(ge=0)] = _about("the most turns of one rung with tools. 0: single replies", 12)
    wait: bool = _about("wait for a provider's limit to reset, as --wait does", False)
    stall_timeout: Count = _about("seconds without a word from a model before it is given up on", 120)
    request_timeout: Count = _about("seconds for one whole request", 900)
    test_timeout: Count | None = _about("seconds for one run of the tests, or of a command in `checks`")
    test_command: str | None = _about(
        "runs instead of the project's own runner, and may write a JUnit report to {junit}"
    )
    checks: list[str] = _about("more commands that must succeed", [])
    accepted: Acceptances = _about("by a finding's id, why a person overrules it. It is read from the base", {})
    services: list[CommandLine] = _about("commands that start servers for the tests, as --service gives", [])
    lenses: list[Literal["tech-debt", "ai-first"]] = _about("more axes for the review to score", [])
    memory_mb: Count = _about("the memory of each process in the sandbox", 8192)
    pull_request: bool = _about("false stops at the branch, as --no-merge-pr does", True)
    push: bool = _about("true pushes a ready branch also where no pull request follows, as --push does", False)
    questions: bool = _about("false lets no stage ask on the terminal, as --no-questions does", True)
    board: str | None = _about("where an issue is moved: a GitHub project as OWNER/NUMBER, or `labels` on GitLab")
    board_columns: tuple[str, str] = _about("its columns for work and for review", ("In Progress", "Review"))
    models: dict[str, str | list[str]] = _about("a ladder for each role, or for `all`", {})
    weights: dict[str, Annotated[float, Field(ge=0, le=1000, allow_inf_nan=False)]] = _about("each axis's weight", {})
    floors: dict[str, Percent] = _about("by axis, a score below which the gate fails", {})
    ollama_window: Annotated[int, Field(ge=2048)] = _about("tokens, or the model's own limit if that is less", 16384)
    hourly_usd: Usd = _about("what an hour of waiting is worth, when the router weighs a rung", Decimal("0.05"))
    memory: bool = _about("false reads and writes no notes, as --no-memory does", True)
    vault: str | None = _about("a folder of Markdown notes, in place of loopdev's own")
    python: str | None = _about("the interpreter or environment that runs the project's tests")
    env_file: str | None = _about("a file of variables for the project's tests and commands, as --env gives")
    allow_ports: list[Port] = _about("loopback ports of this machine that tests may reach, as --allow-port gives", [])
    on_finish: str | None = _about("a command that gets each run's result as JSON, as --on-finish gives")
    sandbox: bool = _about("false runs the project's code unconfined", True)
    claude_auth: Literal["auto", "login", "key"] = _about("who pays for Claude", "auto")
    providers: list[str] = _about("the only providers that may see your code. The first takes every role", [])
    osv_url: str = _about("where advisories are asked for", "https://api.osv.dev/v1/query")
    search_service: Literal["openalex", "crossref"] = _about("what --search asks", "openalex")
    search_results: Annotated[int, Field(ge=1, le=200)] = _about("the most works that each --search gives", 20)
    contact_email: str | None = _about("an address that is sent to Crossref, for a higher limit")
    crossref_url: str = _about("where DOIs are looked up", "https://api.crossref.org")
    openalex_url: str = _about("where OpenAlex is asked", "https://api.openalex.org")
    arxiv_url: str = _about("where arXiv ids are looked up", "https://export.arxiv.org")
    database: str | None = _about("the queue's database, as --database gives")
    lease: Annotated[int, Field(ge=3)] = _about("seconds of silence after which a worker is replaced", 30)
    ollama_requests: Count = _about("the most requests at once that a queue sends to one local server", 1)
    prices: dict[str, OwnPrice] = _about("by model, its dollars per million tokens", {})
    endpoints: dict[str, str] = _about("by litellm model, its address", {})


FOR_LITERATURE = frozenset({"contact_email", "crossref_url", "openalex_url", "arxiv_url"})
# A cloned repository must not choose where code is sent, who pays, what a token costs, or what leaves the sandbox.
USER_ONLY = frozenset(
    {"claude_auth", "osv_url", "sandbox", "prices", "endpoints", "python", "vault", "env_file", "on_finish"}
    | {"database", "lease", "ollama_requests", "providers", "allow_ports"}
    | FOR_LITERATURE
)
PLACES = ("python", "vault", "env_file", "allow_ports")  # of those, the ones that a run keeps
_TABLES = frozenset({"models", "weights", "floors", "prices", "endpoints", "accepted"})
_SIGNS = {"budget": "$", "score": "%"}
_LISTS = frozenset({"checks", "lenses", "carry", "protected", "scope", "services"})
_SEPARATED = ("providers", "allow_ports")  # lists that one variable can hold
_FLAGS = {"services": "service", "allow_ports": "allow-port", "accepted": "accept"}


def home_of(here: Path) -> Path:
    """Where settings and runs are kept: the checkout around a folder, or else that folder."""
    return next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)


def user_file() -> Path:
    return platformdirs.user_config_path("loopdev") / "config.toml"


def load(checkout: Path | None, flags: Mapping[str, object]) -> Settings:
    """Merge every source. None is a flag not given. Tables are merged by key; `checks` and `protected` add up."""
    merged: dict[str, Any] = {}
    for layer in (
        _checked(read_toml(user_file()), f"{user_file()}: {{key}}"),
        {**_repository(checkout), "accepted": {}} if checkout else {},  # see `accepted_in`
        _checked(_environment(), "LOOPDEV_{variable}"),
        _checked({key: value for key, value in flags.items() if value is not None}, "--{flag}"),
    ):
        for key, value in layer.items():
            if key in ("checks", "protected"):
                merged[key] = [*merged.get(key, ()), *value]
            else:
                merged[key] = {**merged.get(key, {}), **value} if key in _TABLES else value
    for key in filter(merged.get, ("vault", "env_file")):  # a run may be resumed from another folder
        merged[key] = os.path.realpath(os.path.expanduser(merged[key]))  # noqa: PTH111 - Path raises on ~nobody
    return Settings(**merged)


def of(values: Mapping[str, object], where: str = "{key}") -> Settings:
    """From these alone. One that is None was not given."""
    return Settings(**_checked({key: value for key, value in values.items() if value is not None}, where))


def accepted_in(base: Path) -> dict[str, str]:
    """The repository's own, from a copy of the base. `load` leaves them out: a checkout may hold the change."""
    return dict(_repository(base).get("accepted", {}))


def acceptances(given: Sequence[str] | Mapping[str, str] | None) -> dict[str, str] | None:
    """The setting `accepted`, from what --accept gives: each is ID or ID=REASON."""
    if given is None or isinstance(given, Mapping):
        return dict(given) if given else None
    pairs = (each.partition("=") for each in ([given] if isinstance(given, str) else given))
    return {name.strip(): reason.strip() or NO_REASON for name, _, reason in pairs} or None


def _environment() -> dict[str, Any]:
    names = Settings.model_fields.keys() - _TABLES - _LISTS - {"format", "board_columns"}
    return {name: value for name in names if (value := os.environ.get(f"LOOPDEV_{name.upper()}"))}


def _repository(checkout: Path) -> dict[str, Any]:
    path = checkout / "loopdev.toml"
    if path.exists():
        values = read_toml(path)
        if values.keys() == {"tool"} and isinstance(values["tool"], dict) and "loopdev" in values["tool"]:
            values = values["tool"]["loopdev"]  # pasted from a pyproject.toml
    else:
        path = checkout / "pyproject.toml"
        tools = read_toml(path).get("tool")
        values = tools.get("loopdev", {}) if isinstance(tools, dict) else {}
    values = _checked(values, f"{path}: {{key}}")
    if refused := sorted(USER_ONLY & values.keys()):
        raise BadInput(f"{path}: a repository cannot set {refused[0]!r}. Move it to {user_file()}.")
    return values


def read_toml(path: Path) -> dict[str, Any]:
    try:
        data = text_files.read_bytes(path, MAX_BYTES, "a settings file") if path.exists() else b""
        return tomli.loads(text_files.with_plain_line_ends(text_files.structured(data)))
    except RecursionError:
        raise BadInput(f"{path} is nested too deep for a settings file: the limit is about 300.") from None
    except (OSError, ValueError) as error:
        raise BadInput(f"cannot read {path} as TOML: {error}") from error


def _checked(values: dict[str, Any], where: str) -> dict[str, Any]:
    """Validate one source alone, so that an error can name it. `where` is how that source spells a key."""
    try:
        values = _as_meant(values, where) if isinstance(values, dict) else values
        Settings.model_validate(values)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        key = ".".join(map(str, error["loc"]))
        whole = str(error["loc"][0]) if error["loc"] else ""
        flag, variable = _FLAGS.get(whole, key.replace("_", "-")), whole if whole in _SEPARATED else key
        spellings = {"{key}": key, "{flag}": flag, "{variable}": variable.upper()}
        for field, spelling in spellings.items():
            where = where.replace(field, spelling)
        if error["type"] == "extra_forbidden":
            owner = Settings if len(error["loc"]) == 1 else OwnPrice
            raise BadInput(f"{where}: {unknown('key', str(error['loc'][-1]), owner.model_fields)}") from None
        raise BadInput(
            f"{where} cannot be {error['input']!r}: {error['msg'].removeprefix('Value error, ').lower()}."
        ) from None
    return values


def _as_meant(values: dict[str, Any], where: str) -> dict[str, Any]:
    """Keys spelt as their flags are, one item for a list, and a number with its $ or %."""
    meant: dict[str, Any] = {}
    for spelling, value in values.items():
        key, place = spelling.replace("-", "_"), where.replace("{key}", spelling)
        if key in meant:
            raise BadInput(f"{place} is given twice.")
        if "\ufffd" in repr(value):
            raise BadInput(f"{place} holds a character that is not in UTF-8. Save the file as UTF-8.")
        if isinstance(value, str | int) and key in _SEPARATED:
            value = str(value).replace(",", " ").split()
        elif isinstance(value, str):
            value = [value] if key in _LISTS else value.strip(_SIGNS.get(key, ""))
        meant[key] = value
    return meant
