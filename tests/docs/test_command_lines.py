"""The command lines in the docs and in each --help are ones that the programs take."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

from heatpilot.trainer.cli.app import app
from tests.docs.test_links import PAGES, ROOT


def commands_under(group, path="heatpilot"):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands_under(command, f"{path} {name}")
        else:
            yield f"{path} {name}", command


COMMANDS = dict(commands_under(get_command(app)))
REFERENCE = (ROOT / "docs/commands.md").read_text()


def parse(line):
    """Raises for an unknown command or option, a missing one, or a value of the wrong kind."""
    (name,) = (name for name in COMMANDS if f"{line} ".startswith(f"{name} "))
    COMMANDS[name].make_context(name, shlex.split(line.removeprefix(name), comments=True))


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_is_listed_and_has_an_example_that_it_takes(name):
    assert f"`{name}" in REFERENCE
    parse(re.search(rf"Example: ({name}.*)", COMMANDS[name].help)[1])


@pytest.mark.parametrize("name", ["run", "check"])
def test_an_agents_command_is_listed_and_has_an_example(name):
    assert f"`heatpilot-edge {name}" in REFERENCE
    program = Path(sys.executable).with_name("heatpilot-edge")
    said = subprocess.check_output([program, name, "--help"], text=True)
    assert re.search(rf"Example: .*heatpilot-edge {name}", said)


def test_the_docs_command_lines_are_taken():
    text = "".join(page.read_text() for page in PAGES).replace("\\\n", "")
    blocks = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL))
    lines = re.findall(r"^ *(heatpilot [^$\n]*)$", blocks, re.MULTILINE)
    assert len(lines) > 20
    for line in lines:
        parse(line)
