import os
from pathlib import Path
from types import SimpleNamespace

import hypothesis
import pytest

from debias_jax.cli.main import run

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=100
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real corpora."""
    folder = os.environ.get("DEBIAS_JAX_DATA")
    if not folder:
        pytest.skip("DEBIAS_JAX_DATA does not name a folder of corpora")
    return Path(folder)


@pytest.fixture
def cli(capsys):
    """Runs a command in this process; returns its `code`, `out` and `err`."""

    def call(*arguments):
        capsys.readouterr()
        code = run([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(code=code, out=out, err=err)

    return call
