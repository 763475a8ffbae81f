"""Prompts: a part that must be sent whole, and context that can be trimmed to fit."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from loopdev import leaks
from loopdev.editing.repomap import section


@dataclass(frozen=True)
class Prompt:
    """`context` is in order of importance. It is sent before `task`, so that retries share a prefix."""

    system: str
    task: str
    context: tuple[str, ...] = ()
    schema: dict[str, Any] | None = None
    temperature: float = 0.2
    lead: str = ""  # the start of a reply that is one fenced block, for a backend that can have it continued
    least_output: int = 0  # tokens, with fewer of which its reply would only be cut off
    impartial: bool = False  # it assesses work, and so hears no advice
    stage: str = ""  # the template's name, unless the caller has a more exact one. It is sent as a header, not as words

    @classmethod
    def render(cls, package: str, name: str, context: tuple[str, ...] = (), /, **values: object) -> "Prompt":
        """From `package`/prompts/`name`.md.j2, which has the blocks `system` and `task`."""
        template = _templates(package).get_template(f"{name}.md.j2")
        system, task = ("".join(template.blocks[b](template.new_context(values))) for b in ("system", "task"))
        return cls(system.strip(), task.strip(), tuple(dict.fromkeys(filter(None, context))), stage=name)

    def followed_by(self, text: str) -> "Prompt":
        return replace(self, task=f"{self.task}\n\n{text}")

    def cleaned(self) -> "Prompt":
        """Without secrets, and without bytes that are not text."""
        task, lead, *context = map(leaks.redact, (self.task, self.lead, *self.context))
        return replace(self, task=task, lead=lead, context=tuple(context))

    def text(self, context_bytes: int) -> str:
        kept = []
        for piece in self.context:
            if (size := len(piece.encode()) + 2) <= context_bytes:
                kept.append(piece)
                context_bytes -= size
        if omitted := len(self.context) - len(kept):
            kept.append(f"({omitted} more piece(s) of context did not fit.)")
        return "\n\n".join([*kept, self.task])


@cache
def _templates(package: str) -> Environment:
    templates = Environment(
        loader=PackageLoader(package, "prompts"), undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    templates.globals["section"] = section
    return templates
