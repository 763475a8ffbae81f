"""The command that a user is told to type when the tests lack a package."""

import pytest

from loopdev.languages.python.environment import managers

GROUP = {"pyproject.toml": "[dependency-groups]\ndev = []\ndocs = []\ntests = []\n"}


def project(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, "PACKAGE"),
        ({"pyproject.toml": "[project.optional-dependencies]\ndocs = []\n"}, "-e ."),
        ({"pyproject.toml": "[project.optional-dependencies]\ndev = []\ntest = []\n"}, "-e '.[test]'"),
        ({"setup.py": "setup(extras_require={'testing': ['a']})"}, "-e '.[testing]'"),
        ({"setup.py": "", "setup.cfg": "[aliases]\ntest = a\n[options.extras_require]\ndev =\n  a\n"}, "-e '.[dev]'"),
        (GROUP, "-e . --group tests"),
        ({"requirements.txt": "", "tests/requirements.txt": ""}, "-r requirements.txt -r tests/requirements.txt"),
        ({"requirements/docs.txt": "", "requirements/tests.txt": ""}, "-r requirements/tests.txt"),
    ],
)
def test_it_installs_what_the_project_declares_for_its_tests(tmp_path, files, expected):
    python = f"{tmp_path}/env/bin/python"
    assert managers.install_command(project(tmp_path, files), python) == f"uv pip install --python {python} {expected}"


def test_pip_is_first_made_new_enough_for_a_group(tmp_path):
    pip = f"{tmp_path}/env/bin/python -m pip install"
    command = managers.install_command(project(tmp_path, {**GROUP, "env/bin/pip3": ""}), f"{tmp_path}/env/bin/python")
    assert command == f"{pip} 'pip>=25.1' && {pip} -e . --group tests"
