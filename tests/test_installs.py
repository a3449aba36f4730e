"""The runtime install agrees with the full one. `.ci/runtime` installs and tries it."""

import importlib
import re
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from debias_jax import InputError
from debias_jax.errors import full_install

ROOT = Path(__file__).parents[1]
FULL, RUNTIME = (
    tomllib.loads((folder / "pyproject.toml").read_text("utf-8"))["project"]
    for folder in (ROOT, ROOT / "runtime")
)
# For its size, the runtime has these bounds in place of the full install's.
CAPS = {"huggingface-hub": "<0.31", "onnxruntime": "{lowest},<1.28"}


def by_name(lines):
    return {requirement.name: requirement for requirement in map(Requirement, lines)}


def test_both_installs_have_the_same_bounds():
    lines = re.findall(r"(?m)^\w.*", (ROOT / "requirements.txt").read_text("utf-8"))
    full = by_name([*lines, *FULL["optional-dependencies"]["onnx"]])
    for name, requirement in by_name(RUNTIME["dependencies"]).items():
        expected = full[name]
        if name in CAPS:
            (lowest,) = (bound for bound in expected.specifier if bound.operator == ">=")
            expected = Requirement(name + CAPS[name].format(lowest=lowest))
        assert requirement == expected
    assert RUNTIME["optional-dependencies"]["serve"] == FULL["optional-dependencies"]["serve"]


def test_both_installs_are_one_release_of_one_package():
    for key in ("name", "license", "requires-python", "scripts", "entry-points"):
        assert RUNTIME[key] == FULL[key]
    assert RUNTIME["version"] == FULL["version"] + "+runtime"


def test_a_command_names_the_missing_library_in_one_line(cli, monkeypatch):
    monkeypatch.setattr(
        "debias_jax.commands.train.train", lambda _: importlib.import_module("absent.part")
    )
    result = cli("train", "--train=a.conll", "--output_dir=run")
    assert result.code == 2
    assert result.err == (
        "`debias-jax train` needs the full install, since absent is missing. "
        "Run `pip install .` in a clone of debias-jax.\n"
    )


def test_a_missing_module_of_our_own_is_not_blamed_on_the_install():
    with pytest.raises(ModuleNotFoundError) as raised, full_install("It"):
        importlib.import_module("debias_jax.absent")
    assert not isinstance(raised.value, InputError)
