import dataclasses
import io
import os
import re
import shlex
import subprocess
import sys

import pytest
import uvicorn

from debias_jax.commands import COMMANDS
from debias_jax.commands.sweep import Worker
from debias_jax.commands.sweep.job import run_job
from debias_jax.corpus.writers import write
from tests import tiny


def flags_in(text):
    return re.findall(r"^  --(\w+)", text, re.MULTILINE)


@pytest.mark.parametrize("name", COMMANDS)
def test_help_fits_one_screen_and_helpfull_has_every_flag_once(cli, name):
    short, full = (cli(name, flag).out for flag in ("--help", "--helpfull"))
    assert len(short.splitlines()) <= 24
    assert max(map(len, (short + full).splitlines())) <= 80
    assert f"debias-jax {name} " in short
    assert flags_in(short) == COMMANDS[name].main_flags.split()
    fields = [f.name for settings in COMMANDS[name].settings for f in dataclasses.fields(settings)]
    assert sorted(flags_in(full)) == sorted(fields)
    assert cli("help", name).out == short


def test_helpfull_groups_the_flags_with_the_main_ones_first(cli):
    groups = {p.split(":")[0]: flags_in(p) for p in cli("train", "--helpfull").out.split("\n\n")}
    assert groups["Flags of train"][:2] == ["output_dir", "encoder"]
    assert groups["Labelled data"] == ["train", "dev", "dataset", "labelled_types"]
    assert groups["Masked entities"] == ["mask_strategy", "mask_types", "mask_probability"]
    assert "encoding" in groups["Reading files"]


def test_help_imports_no_command_and_no_large_library():
    program = """
import sys
from debias_jax.commands.main import COMMANDS, run
assert not any(run([name, "--helpfull"]) for name in COMMANDS)
print(*sys.modules)
"""
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).splitlines()[-1]
    assert not {"jax", "numpy", "rich"} & set(loaded.split())
    assert re.findall(r"debias_jax\.commands\.(\w+)", loaded) == ["main"]


@pytest.fixture
def example(cli, tmp_path, monkeypatch):
    """Runs a command's example in this process, with bash for its pipes, on a tiny `wnut17`."""
    (data := tmp_path / "data" / "wnut17").mkdir(parents=True)
    for seed, split in enumerate(("train", "dev", "test")):
        with (data / f"{split}.conll").open("w") as stream:
            write(tiny.commands(32, seed), stream, "conll")
    monkeypatch.setenv("DEBIAS_JAX_DATA", str(data.parent))
    monkeypatch.chdir(tmp_path)
    pipes = []

    def bash(line):
        return subprocess.check_output(["bash", "-c", line])

    def substituted(found):
        pipes.extend(os.pipe())
        with os.fdopen(pipes.pop(), "wb") as pipe:
            pipe.write(bash(found[1]))
        return f"/dev/fd/{pipes[-1]}"

    def call(name, *more):
        feed, _, line = COMMANDS[name].examples[0].replace("\\\n", "").rpartition("|")
        monkeypatch.setattr(
            "sys.stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(bash(feed))))
        )
        program, *arguments = shlex.split(re.sub(r"<\((.*)\)", substituted, line))
        done = cli(*arguments, *more)
        assert (program, done.code) == ("debias-jax", 0), done.err
        return done.out

    yield call
    for pipe in pipes:
        os.close(pipe)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("predict", '"type": "Disease", "text": "Gout"'),
        ("convert", '"type": "PER", "text": "Oona"'),
        ("mask", '"request": '),
        ("inspect", "DEVICE"),
    ],
)
def test_the_examples_that_need_no_model_run(example, name, expected):
    assert expected in example(name)


def test_the_examples_of_train_sweep_and_their_followers_run(example, tiny_encoder, monkeypatch):
    assert "The model is in runs/first" in example(
        "train", f"--encoder={tiny_encoder}", "--epochs=1"
    )
    assert "F1" in example("evaluate")
    assert '"doubt": ' in example("review")
    assert '"predictions": ' in example("suggest")
    assert "Wrote first-onnx" in example("export")
    # test_serve.py and test_predict_dictionary.py send requests.
    monkeypatch.setattr("debias_jax.Tagger.warm_up", lambda _: None)
    monkeypatch.setattr(uvicorn.Server, "run", lambda *_: None)
    assert "Ready at http://127.0.0.1:" in example("serve", "--port=0")
    # In one process with `train`, the sweep's run need not compile its step again.
    monkeypatch.setattr(Worker, "run", lambda _, *job, keep_model: run_job(*job))
    assert "All 1 runs" in example("sweep", f"--encoder={tiny_encoder}", "--set=epochs=1")
    assert "| plain | 1 |" in example("report")


@pytest.mark.release
def test_the_example_of_demo_runs(example, tiny_encoder):
    out = example("demo", f"--encoder={tiny_encoder}")
    assert "synthetic" in out
    assert "after, with no retraining" in out
