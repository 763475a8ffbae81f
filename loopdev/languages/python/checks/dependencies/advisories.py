"""Known vulnerabilities: pip-audit says which, and the OSV record says how severe."""

import json
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby, zip_longest
from textwrap import shorten
from typing import Any
from urllib.parse import quote

from loopdev.languages.change import TOOL_TIMEOUT, ToolError
from loopdev.scorer.report import Severity
from loopdev.workspace import process
from loopdev.workspace.scratch import scratch_folder

Pin = tuple[str, str]

_LABELS = {**{str(severity): severity for severity in Severity}, "MODERATE": Severity.MEDIUM, "NONE": Severity.LOW}


@dataclass(frozen=True)
class Advisory:
    ids: tuple[str, ...]
    summary: str
    severity: Severity


def audit(pins: Collection[Pin], url: str) -> dict[Pin, list[Advisory]]:
    # pip-audit takes one version of a package at a time.
    rounds = zip_longest(*(list(versions) for _, versions in groupby(sorted(pins), key=lambda pin: pin[0])))
    found = {pin: vulns for some in rounds for pin, vulns in _pip_audit(list(filter(None, some)), url)}
    return {pin: list(_rated(pin, vulns, url)) if vulns else [] for pin, vulns in found.items()}


def _pip_audit(pins: list[Pin], url: str) -> Iterator[tuple[Pin, list[dict[str, Any]]]]:
    with scratch_folder() as folder:
        (folder / "pins.txt").write_text("".join(f"{name}=={version}\n" for name, version in pins))
        # Without --no-deps and --disable-pip it would install, and so run, what it audits.
        options = [
            "--no-deps",
            "--disable-pip",
            "--format=json",
            "--progress-spinner=off",
            f"--cache-dir={folder}/cache",
        ]
        command = [sys.executable, "-I", "-m", "pip_audit", "-r", "pins.txt", "-s", "osv", f"--osv-url={url}", *options]
        done = process.run(command, folder, timeout=TOOL_TIMEOUT)
    try:
        audited = {each["name"]: each for each in json.loads(done.stdout)["dependencies"]}
    except (ValueError, KeyError):
        last = (done.tail.splitlines() or ["it printed nothing"])[-1]
        cause = "it cannot be reached" if "ConnectionError" in last else shorten(last, 120)
        raise ToolError(f"pip-audit got no answer from the advisory service: {cause}") from None
    for name, version in pins:
        # It exits 0 and says that nothing was found when it could audit nothing.
        if "vulns" not in audited.get(name, {}):
            raise ToolError(f"pip-audit skipped {name}: {audited.get(name, {}).get('skip_reason', 'no reason given')}")
        yield (name, version), audited[name]["vulns"]


def _rated(pin: Pin, vulns: list[dict[str, Any]], url: str) -> Iterator[Advisory]:
    import httpx

    try:
        with httpx.Client(timeout=30) as http:
            answer = http.post(url, json={"package": {"name": pin[0], "ecosystem": "PyPI"}, "version": pin[1]})
            records = answer.raise_for_status().json().get("vulns", [])
            for vuln in vulns:
                ids = (vuln["id"], *sorted(vuln.get("aliases", [])))
                ratings = [rating for record in records if record["id"] in ids for rating in _ratings(record)]
                for alias in () if ratings else (each for each in ids if each.startswith("GHSA")):
                    record = http.get(f"{url.removesuffix('/query')}/vulns/{quote(alias)}")
                    ratings += [] if record.status_code == 404 else _ratings(record.raise_for_status().json())
                fix = f" (fixed in {vuln['fix_versions'][0]})" if vuln.get("fix_versions") else ""
                worst = max(ratings, key=lambda rating: rating.penalty, default=Severity.HIGH)
                yield Advisory(ids, vuln.get("description", "")[:200] + fix, worst)
    except (httpx.HTTPError, ValueError, KeyError) as error:
        raise ToolError(f"the advisories of {pin[0]} could not be read: {error}") from None


def _ratings(record: dict[str, Any]) -> list[Severity]:
    from cvss import CVSS2, CVSS3, CVSS4, CVSSError

    labels = [(record.get("database_specific") or {}).get("severity") or ""]
    scales = {"CVSS_V2": CVSS2, "CVSS_V3": CVSS3, "CVSS_V4": CVSS4}
    for entry in record.get("severity") or []:
        with suppress(KeyError, CVSSError):
            labels.append(scales[entry["type"]](entry["score"]).severities()[0])
    return [_LABELS[label.upper()] for label in labels if label.upper() in _LABELS]
