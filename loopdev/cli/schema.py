"""loopdev schema"""

import json
from typing import Annotated

from typer import Argument

from loopdev.cli.display import output
from loopdev.cli.init import FILES
from loopdev.errors import BadInput, unknown
from loopdev.settings import Settings


def schema(kind: Annotated[str, Argument(metavar="KIND", help="report or settings.")]) -> None:
    """Print the JSON Schema of a report or of the settings.

    \b
    Examples:
      loopdev schema report
      loopdev schema settings
    """
    if kind == "report":
        output.print_json(json.loads((FILES / "report.schema.json").read_bytes()))
    elif kind == "settings":
        output.print_json({"$schema": "https://json-schema.org/draft/2020-12/schema", **Settings.model_json_schema()})
    else:
        raise BadInput(unknown("schema", kind, ("report", "settings")))
