"""loopdev init"""

import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from loopdev.cli import options
from loopdev.cli.display import output
from loopdev.errors import BadInput

FILES = Path(__file__).with_name("files")
SKILL = Path("skills", "loopdev", "SKILL.md")


def init(
    context: Context,
    claude: Annotated[bool, Option("--claude", help="Install the /loopdev skill for Claude Code instead.")] = False,
    loops: Annotated[bool, Option("--loops", help="Write three loops to start from instead.")] = False,
    user: Annotated[bool, Option("--user", help="With --claude: for all your projects, not only this one.")] = False,
    force: Annotated[bool, Option("--force", help="Replace a file that is there.")] = False,
) -> None:
    """Write loopdev.toml, starter loops or the Claude Code skill.

    No run needs any of them.

    \b
    Examples:
      loopdev init
      loopdev init --loops
      loopdev init --claude
    """
    from loopdev.languages.python.environment.layout import pyproject

    home = options.project_root()
    if user and not claude:
        raise BadInput("--user goes with --claude. Type: loopdev init --claude --user")
    if loops and claude:
        raise BadInput("--loops and --claude are two commands. Type one, and then the other.")
    if loops:
        _starters(home, force=force)
    elif claude:
        own = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
        _write((own if user else home / ".claude") / SKILL, _skill(context), force=force)
        output.say('Next    in Claude Code: /loopdev --budget 2.00 "feature"')
    elif "loopdev" in pyproject(home).get("tool", ()) and not force:
        raise BadInput("pyproject.toml has [tool.loopdev], which a loopdev.toml would hide. Edit that, or add --force.")
    else:
        _write(home / "loopdev.toml", (FILES / "loopdev.toml").read_text(), force=force)
        output.say("Next    loopdev doctor")


def _write(path: Path, text: str, *, force: bool) -> None:
    if path.is_file() and path.read_bytes() == text.encode():
        output.say(f"{path} is already as it would be written.")
    elif os.path.lexists(path) and not force:
        raise BadInput(f"{path} exists, and is left as it is. To replace it, add --force.")
    else:
        output.write_text(path, text, parents=True)
        output.say(f"Wrote   {path}")


def _starters(home: Path, *, force: bool) -> None:
    from loopdev.jobs.workflow import files

    own = files.listed(home)
    for starter in sorted((FILES / "loops").glob("*.yaml")):
        if starter.stem in own and not force:
            output.say(f"Kept    {own[starter.stem]}, which --force would replace")
        else:
            _write(home / files.FOLDER / starter.name, starter.read_text(), force=force)
    output.say("Next    loopdev loop run test-and-fix --dry-run")


def _skill(context: Context) -> str:
    """Its options are read from the command itself, so the two cannot differ."""
    run = context.find_root().command.commands["run"]  # type: ignore[attr-defined]
    records = (param.get_help_record(context) for param in run.params if param.opts[0].startswith("-"))
    listed = "\n".join(f"- `{name}`: {' '.join(text.split())}" for name, text in filter(None, records))
    program = "loopdev" if shutil.which("loopdev") else shlex.join([sys.executable, "-m", "loopdev"])
    return (FILES / "SKILL.md").read_text().format(program=program, options=listed)
