"""Which server a forge's tool is pointed at. The tool is a script that prints its host variable."""

import os

import pytest

from loopdev.forge.client import GLAB, Forge, Remote
from loopdev.workspace.git import Git


@pytest.mark.parametrize(
    ("host", "configured", "asked"),
    [
        ("gitlab.invalid", "", "gitlab.invalid"),
        ("gitlab.invalid", "other.invalid", "gitlab.invalid"),
        ("gitlab.invalid", "old.gitlab.invalid", "gitlab.invalid"),
        ("gitlab.invalid", "https://gitlab.invalid.corp.invalid", "gitlab.invalid"),
        ("gitlab.invalid:80", "gitlab.invalid:8080", "gitlab.invalid:80"),
        ("gitlab.invalid", "gitlab.invalid:8443", "gitlab.invalid:8443"),  # an SSH remote does not know the web's port
        ("gitlab.invalid", "https://gitlab.invalid/git", "https://gitlab.invalid/git"),
        ("gitlab.invalid:80", "http://gitlab.invalid:80/", "http://gitlab.invalid:80/"),
    ],
)
def test_the_host_variable_is_kept_only_if_it_names_the_remotes_server(
    repo, tmp_path, monkeypatch, host, configured, asked
):
    (tool := tmp_path / "tools" / "glab").parent.mkdir()
    tool.write_text('#!/bin/sh\nprintf \'"%s"\' "$GITLAB_HOST"\n')
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", str(tool.parent), prepend=os.pathsep)
    monkeypatch.setenv("GITLAB_HOST", configured)
    forge = Forge(Git(repo.root), Remote("origin", host, "acme/shop"), GLAB, by_address=True)
    assert forge.api("user") == asked
