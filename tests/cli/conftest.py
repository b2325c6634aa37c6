from types import SimpleNamespace

import pytest

from runner.cli import execute


@pytest.fixture
def cli(capsys):
    """Run a command in this process."""

    def run(line, *more):
        status = execute([*line.split(), *map(str, more)])
        printed = capsys.readouterr()
        return SimpleNamespace(status=status, out=printed.out, err=printed.err)

    return run
