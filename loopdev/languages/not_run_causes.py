"""Why a test could not be run here, as against one that ran and failed. The first is missing evidence, and no debt."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from textwrap import shorten

from loopdev.wording import counted

_NO_SERVICE = (
    "Start the server in the sandbox with --service COMMAND, or let tests reach one that runs on this machine with "
    "--allow-port PORT"
)


@dataclass(frozen=True)
class Obstacle:
    """`signs` are found in what the test printed. One that is `lasting` is not the lack of code yet to be written."""

    cause: str
    signs: str
    fix: str
    lasting: bool = False


# The first that matches is the cause.
OBSTACLES = {
    "django": Obstacle(
        "Django is not set up",
        r"settings are not configured|SECRET_KEY setting must not|AppRegistryNotReady|Database access not allowed",
        "Give DJANGO_SETTINGS_MODULE, and the variables that the settings read, with --env FILE. "
        "Tests that are written for pytest also need pytest-django",
        lasting=True,
    ),
    "database": Obstacle(
        "the database cannot be reached",
        r"connection to server|could not connect to server|could not translate host|Can't connect to|"
        r"psycopg\w*\.OperationalError|ServerSelectionTimeout|redis\.exceptions\.ConnectionError|DockerException|"
        r"Sequelize(?:ConnectionRefused|HostNotReachable)Error|Can't reach database server|MaxRetriesPerRequestError|"
        r"Mongo(?:ose)?ServerSelectionError|failed to connect to `|server selection error|"
        r"error connecting to server|PoolTimedOut|pool timed out while waiting",
        _NO_SERVICE,
        lasting=True,
    ),
    "network": Obstacle(
        "there is no network",
        r"name resolution|Name or service not known|gaierror|NameResolutionError|ENOTFOUND|EAI_AGAIN|no such host|"
        r"[Nn]etwork is unreachable|ENETUNREACH|NetworkUnreachable|failed to lookup address|dial tcp: lookup ",
        f"The sandbox has none, so point the tests at localhost. {_NO_SERVICE}",
    ),
    "service": Obstacle(
        "a connection was refused",
        r"[Cc]onnection ?[Rr]efused|ECONNREFUSED|Connect(?:ion)?(?:Error|Exception)\b|Connect call failed|"
        r"dial unix \S+: connect: no such file|connect ENOENT",
        _NO_SERVICE,
    ),
    "variable": Obstacle(
        "an environment variable is missing",
        r"(?:os\.py|<frozen os>):\d+: in __getitem__|UndefinedValueError|[Ee]nvironment variable",
        "Tests get none of your variables. Give them with --env FILE",
        lasting=True,
    ),
    "module": Obstacle(
        "a module is missing",
        r"ModuleNotFoundError|ImportError|Cannot find module|MODULE_NOT_FOUND|has not downloaded its module",
        "Install the project's dependencies, or name its environment with --python PATH",
    ),
    "file": Obstacle(
        "a file or a program is out of reach",
        r"FileNotFoundError|PermissionError|Read-only file system|ENOENT|EACCES|command not found|"
        r"executable file not found|read-only file system",
        "Install the program, or add a file that git ignores to the `carry` setting",
    ),
    "skipped": Obstacle("it is skipped here", r"(?!)", "Add a test of that code that runs on this machine"),
    "setup": Obstacle("it cannot be collected or set up", r"(?!)", "Fix that, or add a test of that code that runs"),
}
# A test that skips itself for one of these would have run in the user's shell.
_SKIPPED_FOR = {
    "variable": r"(?i)\b(?:(?<!could )not set|unset|env(?:ironment)? var)|"
    r"(?-i:\b[A-Z]+_[A-Z_]*(?:URL|URI|DSN|HOST|KEY|TOKEN)\b)",
    "database": r"(?i)postgres|mysql|maria|mongo|redis|database|\bdb\b|docker|django settings",
    "module": r"could not import",
    "network": r"(?i)network|internet|offline",
    "service": r"(?i)connect|ECONNREFUSED|reachable|not running|\b(?:server|service|broker)\b",
}


def of(result: str, text: str, *, dialled: bool = False) -> str:
    """The key of what kept a test from running, or nothing. `dialled`: it tried to open a connection."""
    if result == "skipped":
        found = next((key for key, signs in _SKIPPED_FOR.items() if re.search(signs, text)), "")
    else:
        telling = _without_source(text)
        found = next((key for key, each in OBSTACLES.items() if re.search(each.signs, telling)), "")
    return found or ("service" if dialled else "setup" if result == "errored" else "")


def server_advice(results: Iterable[tuple[str, str]]) -> str:
    """What to type, if any test's result and words show that it lacked a server."""
    lacking = sum(of(result, text) in ("database", "network", "service") for result, text in results)
    return f"{counted(lacking, 'test')} could not reach a server. {_NO_SERVICE}." if lacking else ""


def last_words(detail: str) -> str:
    """The line of a failure that says what went wrong."""
    detail = re.sub(r"\A\s*thread .* panicked at .*:\n", "", detail)  # Rust says where before it says what
    errors = [line[1:].strip() for line in detail.splitlines() if re.match(r"E\s+[\w.]+(?::|$)", line)]
    return shorten(errors[-1] if errors else detail.strip().partition("\n")[0], 160, placeholder=" ...")


def _without_source(text: str) -> str:
    """A traceback quotes code, and a test of error handling names errors that it never met.

    Go indents what a test logs, and its errors of the network and the system are kept.
    """
    indented = r"    (?!at |\s*(?:\S+\.go:\d+: |\t).*\b(?:dial (?:tcp|unix)|executable file not|read-only file))"
    return re.sub(rf"(?m)^(?:{indented}|E\s+(?:Failed: DID NOT RAISE|assert |AssertionError|[+-] )).*$", "", text)
