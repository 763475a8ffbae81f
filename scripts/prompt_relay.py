#!/usr/bin/env python3
"""Have a run's prompts answered through files, by models or people who see nothing else.

    prompt_relay.py FOLDER next NAME     print the next prompt for the answerer NAME, or DONE
    prompt_relay.py FOLDER reply NAME    answer it with standard input, and print the next

FOLDER has a folder for each run, named PROJECT@ANYTHING. An answerer gets at most one conversation about each project,
so no reply is helped by another stage's prompt, nor by a later commit's code.
"""

import argparse
import json
import re
import sys
import time
from pathlib import Path
from typing import Any

from filelock import FileLock

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support.standin import Reply, Request, as_text

PATIENCE = 3 * 3600  # seconds for a reply
IDLE = 45  # seconds without a prompt, after which an answerer is done
_HOW = "Answer it through the reply command."
_CALL = re.compile(r"(?ms)^<bash>\n?(.*?)\n?</bash>[ \t]*$")
_TOOLS = (
    "To call the bash tool, write <bash> on a line of its own, then the command, then </bash> on a line of its own."
)


def answered(run: Path, request: Request) -> Reply:
    """The stand-in's side."""
    body, stem = request.body, run / f"{request.number:03}"
    # The SDK's last message names a new folder each time, and would hide that a conversation goes on.
    messages = [each for n, each in enumerate(body["messages"]) if each["role"] != "system" or not n]
    parts = [f"# system\n{as_text(body.get('system', ''))}", *([f"# tools\n{_TOOLS}"] if body.get("tools") else [])]
    parts += [f"# {message['role']}\n{_shown(message['content'])}" for message in messages]
    prompt, reply, text = stem.with_suffix(".prompt.md"), stem.with_suffix(".reply.md"), "\n\n".join(parts)
    if not prompt.exists() or prompt.read_bytes() != text.encode():  # a repeated run keeps the replies that still fit
        for stale in (reply, stem.with_suffix(".claim")):
            stale.unlink(missing_ok=True)
        _write(prompt, text)
    deadline = time.monotonic() + PATIENCE
    while not reply.exists():
        if time.monotonic() > deadline:
            return Reply("nobody answered", status=504)
        time.sleep(0.3)
    if not body.get("tools"):
        return Reply(reply.read_text())
    calls = tuple({"name": "bash", "input": {"command": command}} for command in _CALL.findall(reply.read_text()))
    return Reply(_CALL.sub("", reply.read_text()).strip() or ".", stop_reason="tool_use", tool_calls=calls)


def _shown(content: str | list[dict[str, Any]]) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(each.get("text") or _shown(each.get("content") or json.dumps(each["input"])) for each in content)


def _write(path: Path, text: str) -> None:
    path.with_suffix(".tmp").write_text(text)
    path.with_suffix(".tmp").replace(path)


def _beside(prompt: Path, suffix: str) -> Path:
    return prompt.with_name(prompt.name.replace("prompt.md", suffix))


def _owner(prompt: Path) -> str:
    return claim.read_text() if (claim := _beside(prompt, "claim")).exists() else ""


def _project(path: Path) -> str:
    return path.parent.name.partition("@")[0]


def _previous(prompt: Path) -> Path | None:
    """The prompt whose conversation this one continues."""
    earlier = (each for each in sorted(prompt.parent.glob("*.prompt.md"), reverse=True) if each < prompt)
    text = prompt.read_text()
    return next((each for each in earlier if text != each.read_text() and text.startswith(each.read_text())), None)


def _claim(folder: Path, name: str) -> str | None:
    """A prompt for this answerer. Of a conversation that it is in, only what is new."""
    with FileLock(folder / "claims.lock"):
        seen = {_project(claim) for claim in folder.glob("*/*.claim") if claim.read_text() == name}
        for prompt in sorted(folder.glob("*/*.prompt.md"), key=lambda path: path.stat().st_mtime):
            if _beside(prompt, "reply.md").exists() or _owner(prompt) not in ("", name):
                continue
            last, text = _previous(prompt), prompt.read_text()
            if last and _owner(last) == name:
                text = f"[Your conversation about {_project(prompt)} goes on]\n{text.removeprefix(last.read_text())}"
            elif _owner(prompt) or not (
                _project(prompt) in seen or (last and time.time() < prompt.stat().st_mtime + 90)
            ):
                text = f"[A new conversation, about {_project(prompt)}]\n{text}"
            else:
                continue
            _beside(prompt, "claim").write_text(name)
            (folder / f"{name}.current").write_text(str(prompt))
            return text
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("action", choices=["next", "reply"])
    parser.add_argument("name")
    args = parser.parse_args()
    if args.action == "reply":
        _write(_beside(Path((args.folder / f"{args.name}.current").read_text()), "reply.md"), sys.stdin.read())
    deadline = time.monotonic() + IDLE
    while not (prompt := _claim(args.folder, args.name)) and time.monotonic() < deadline:
        time.sleep(1)
    if prompt and len(prompt) > 28_000:  # more than some terminals show
        (long := args.folder / f"{args.name}.long.md").write_text(f"{prompt}\n\n[The prompt ends here. {_HOW}]")
        prompt = f"[The prompt is long. Read all of it in {long}. {_HOW}]"
    print(prompt or "DONE")


if __name__ == "__main__":
    main()
