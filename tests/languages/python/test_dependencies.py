"""The real pip-audit, against a loopback advisory server."""

import json
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from loopdev.languages.change import NotApplicable, ToolError
from loopdev.languages.python.checks import dependencies, imports
from loopdev.languages.python.checks.dependencies import manifests
from tests.support.repo import PYPROJECT

WORST = [{"type": "CVSS_V3", "score": "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H"}]
ADVISORIES = {
    "scored": {"id": "PYSEC-1", "severity": WORST},
    "labelled": {"id": "GHSA-2", "database_specific": {"severity": "MODERATE"}},
    "aliased": {"id": "PYSEC-3", "aliases": ["GHSA-3"]},
    "unrated": {"id": "PYSEC-4"},
}


class Osv(BaseHTTPRequestHandler):
    def do_POST(self):
        name = json.loads(self.rfile.read(int(self.headers["content-length"])))["package"]["name"]
        self.server.asked.add(name)
        self.answer({"vulns": [{**ADVISORIES[name], "summary": "bad", "affected": []}]} if name in ADVISORIES else {})

    def do_GET(self):
        self.answer({"id": "GHSA-3", "database_specific": {"severity": "CRITICAL"}})

    def answer(self, value):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())

    def log_message(self, *args):
        pass


@pytest.fixture
def osv():
    with ThreadingHTTPServer(("127.0.0.1", 0), Osv) as server:
        server.asked, server.url = set(), f"http://127.0.0.1:{server.server_port}/v1/query"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def test_what_is_added_is_audited_with_the_records_severity(change, osv):
    files = {
        "requirements.txt": "old==1\nscored==1\nclean==1\n".encode("utf-16"),
        "pyproject.toml": PYPROJECT.replace("[]", '["labelled>=2", "Aliased"]'),
        "uv.lock": '[[package]]\nname = "aliased"\nversion = "3"\n[[package]]\nname = "unrated"\nversion = "1"\n',
    }
    found = dependencies.check(change(files, base={"requirements.txt": "old==1\n"}, osv_url=osv.url))
    assert {f.rule: f.severity for f in found.findings} == {
        "PYSEC-1": "CRITICAL",
        "GHSA-2": "MEDIUM",
        "PYSEC-3": "CRITICAL",
        "PYSEC-4": "HIGH",
    }
    assert (found.critical_cves, osv.asked) == (2, {*ADVISORIES, "clean"})


def test_a_dependency_without_a_version_is_audited_at_the_indexs_newest(change, osv, tmp_path, monkeypatch):
    for version in "12":
        with zipfile.ZipFile(tmp_path / f"scored-{version}-py3-none-any.whl", "w") as wheel:
            wheel.writestr(
                f"scored-{version}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: scored\nVersion: {version}\n"
            )
            wheel.writestr(f"scored-{version}.dist-info/WHEEL", "Wheel-Version: 1.0\n")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    (finding,) = dependencies.check(change({"requirements.txt": "scored"}, osv_url=osv.url)).findings
    assert finding.summary == "scored 2: bad"


def test_a_vulnerability_that_the_old_version_had_too_is_not_the_changes(change, osv):
    bump = change({"requirements.txt": "scored==2\n"}, base={"requirements.txt": "scored==1\n"}, osv_url=osv.url)
    assert not dependencies.check(bump).findings


def test_a_critical_vulnerability_is_a_hard_floor(check, osv, user_settings):
    user_settings(f'osv_url = "{osv.url}"')
    ran = check({"requirements.txt": "scored==1\n"}, "--score", 0)
    assert (ran.code, ran.json["score"]["security_floor_ok"]) == (1, False)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("clean==1", "no answer"),
        ("floating_zz", "not pinned"),
        ("x @ https://x.invalid/x.zip", "no published"),
        ("=?", "cannot read"),
    ],
)
def test_an_audit_that_could_not_run_is_an_error(change, monkeypatch, line, reason):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    with pytest.raises(ToolError, match=reason):
        dependencies.check(change({"requirements.txt": line}, osv_url="http://127.0.0.1:1/v1/query"))


def test_reordering_removing_and_other_settings_need_no_network(change):
    files = {"requirements.txt": "# Why.\nB == 2\n", "pyproject.toml": PYPROJECT.replace('"1"', '"2"')}
    with pytest.raises(NotApplicable):
        dependencies.check(change(files, base={"requirements.txt": "a==1\nb==2\n"}))


@pytest.mark.parametrize(
    "files",
    [
        {
            "requirements/dev.txt": "-e .\n-i https://x.invalid\nA_b[x]==1.0 ; python_version > '3' \\\r\n  --hash=sha256:00  # why"
        },
        {"requirements.txt": "-r deps/base.txt", "deps/base.txt": "a-b==1.0"},
        {"pyproject.toml": '[dependency-groups]\ndev = ["a.b==1.0", {include-group = "x"}]'},
        {"pyproject.toml": '[tool.poetry.group.dev.dependencies]\npython = "^3"\na-b = {version = "1.0"}'},
        {"poetry.lock": '[[package]]\nname = "a-b"\nversion = "1.0"'},
        {"pylock.toml": '[[packages]]\nname = "a-b"\nversion = "1.0"'},
        {"Pipfile.lock": '{"default": {"a-b": {"version": "==1.0"}}}'},
        {"setup.cfg": "[options]\ninstall_requires =\n    a-b==1.0"},
        {"setup.py": "setup(install_requires=['a-b==1.0'])"},
    ],
    ids=lambda files: next(iter(files)),
)
def test_manifests(files):
    assert [(each.name, each.pin) for each in manifests.read_all(files, files.get, files)] == [("a-b", "1.0")]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_scripts_own_dependencies_are_audited_and_may_be_imported(change, osv, newline):
    script = '# /// script\n# dependencies = [\n#   "unrated==1",\n#\n# ]\n# ///\nimport unrated\nimport undeclared\n'
    made = change({"tools/sync.py": script.replace("\n", newline).encode()}, osv_url=osv.url)
    assert [(each.path, each.rule) for each in dependencies.check(made).findings] == [("tools/sync.py", "PYSEC-4")]
    assert [each.summary for each in imports.check(made).findings] == ["the import of undeclared resolves to nothing"]


def test_a_scripts_dependencies_excuse_no_import_of_another_file(change):
    script = '# /// script\n# dependencies = ["unrated"]\n# ///\nimport unrated\n'
    made = change({"tools/sync.py": script, "src/shop/late.py": "def f():\n    import unrated\n"})
    assert [each.path for each in imports.check(made).findings] == ["src/shop/late.py"]


def test_an_edit_of_a_script_that_keeps_its_dependencies_needs_no_network(change):
    script = '# /// script\n# dependencies = ["unrated"]\n# ///\n'
    with pytest.raises(NotApplicable):
        dependencies.check(change({"tools/sync.py": f"{script}x = 1\n"}, base={"tools/sync.py": script}))
