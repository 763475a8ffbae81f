"""Options that more than one command has. Numbers stay text here: the settings check them, from whatever source."""

from pathlib import Path
from typing import Annotated

from typer import Option

Json = Annotated[bool, Option("--json", help="Print one JSON object, and nothing else, on stdout.")]
MinScore = Annotated[
    str | None, Option("--score", "--min-score", metavar="N", help="The aggregate that the gate needs.  [default: 90]")
]
Models = Annotated[
    list[str] | None,
    Option(
        "--model",
        metavar="ROLE=MODEL,...",
        help="A role's ladder, such as code=ollama/qwen3.5:9b,claude/sonnet. The role `all` sets every one.",
    ),
]
Tests = Annotated[
    list[Path] | None,
    Option("--tests", metavar="FILE...", help="Your own tests that define the work. They are frozen as they are."),
]
Checks = Annotated[
    list[str] | None,
    Option(
        "--check",
        metavar="COMMAND",
        help="One more required command. With {sarif} in it, its findings are read from that file.",
    ),
]
TestCommand = Annotated[
    str | None,
    Option(
        "--test-command", metavar="COMMAND", help="Run this instead of pytest. It must write a JUnit report to {junit}."
    ),
]
Lenses = Annotated[
    list[str] | None, Option("--lens", metavar="NAME", help="Have the review also score tech-debt or ai-first.")
]
