import json
import resource
import shutil
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

import jax
import numpy as np
import pytest

from debias_jax import Tagger, TrainConfig, train
from debias_jax.models import runtime
from debias_jax.storage import checkpoints, checksums
from debias_jax.storage.checkpoints import restore
from debias_jax.training import loop
from debias_jax.training.model_selection import Best
from tests import tiny
from tests.training.victim import before_step, signalled

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def flags(tiny_encoder, tmp_path_factory):
    """A run of 21 steps, three an epoch, with dropout, masks, a bias and the robust recipe."""
    corpus = tmp_path_factory.mktemp("corpus") / "train.jsonl"
    return {
        "train": tiny.write_records(corpus, tiny.commands(96, joined=3)),
        "dev": corpus,
        "encoder": tiny_encoder,
        "regime": "pmi,masked_entity",
        "preset": "robust",
        "learning_rate": 5e-3,
        "batch_size": 56,
        "epochs": 7,
        "checkpoint_steps": 2,
    }


@pytest.fixture(scope="module")
def unbroken(flags, tmp_path_factory):
    return train(TrainConfig(**flags, output_dir=tmp_path_factory.mktemp("unbroken"))).output_dir


@pytest.fixture(scope="module")
def stopped(flags, tmp_path_factory):
    """That run, stopped after step 16."""
    run = tmp_path_factory.mktemp("stopped")
    with signalled(15, signal.SIGINT), pytest.raises(KeyboardInterrupt):
        train(TrainConfig(**flags, output_dir=run))
    return run


def command(flags, run, **changes):
    return ["train", *(f"--{k}={v}" for k, v in (flags | {"output_dir": run} | changes).items())]


@pytest.fixture
def start():
    """Starts a real process, which is gone after the test."""
    started = []

    def call(step, fate, arguments, **options):
        program = [sys.executable, "-m", "tests.training.victim", str(step), fate, *arguments]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        started.append(subprocess.Popen(program, cwd=ROOT, text=True, **pipes, **options))
        return started[-1]

    yield call
    for process in started:
        process.kill()
        process.communicate()


def dev_scores(run):
    rows = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    return [(row["step"], row["dev_f1"]) for row in rows if "dev_f1" in row]


def assert_identical(run, unbroken):
    for part in ("latest", "best"):
        jax.tree.map(np.testing.assert_array_equal, restore(run / part), restore(unbroken / part))
        assert [p.name for p in (run / part).iterdir()] == [
            p.name for p in (unbroken / part).iterdir()
        ]
    assert dev_scores(run) == dev_scores(unbroken)


def snapshot(run):
    return {path: path.stat().st_mtime_ns for path in [run, *run.rglob("*")]}


def test_killed_processes_resume_to_the_same_bits(flags, unbroken, tmp_path, start, cli, capsys):
    arguments = command(flags, tmp_path)
    first = start(4, "save", arguments)
    assert first.stdout.readline() == "Hanging\n"
    for rival in (cli(*arguments), cli(*arguments, "--overwrite")):
        assert rival.code == 2
        assert "another process" in rival.err
    first.kill()
    first.wait()
    assert restore(tmp_path / "latest")["count"] == 2
    assert Tagger.load(tmp_path).types == ("DEVICE", "LOC", "PER")

    with signalled(14, signal.SIGTERM), pytest.raises(SystemExit, match="143"):
        cli(*arguments)
    said = capsys.readouterr().err
    assert "Resuming from step 2\n" in said
    assert "Saved step 15." in said
    last = cli(*arguments)
    assert last.code == 0
    assert "Resuming from step 15\n" in last.err
    assert_identical(tmp_path, unbroken)


def test_ctrl_c_saves_first(flags, unbroken, tmp_path, cli):
    handler = signal.getsignal(signal.SIGINT)
    with signalled(6, signal.SIGINT):
        assert cli(*command(flags, tmp_path)).code == 130
    assert signal.getsignal(signal.SIGINT) is handler
    step = restore(tmp_path / "latest")["count"]
    assert f"Resuming from step {step}\n" in cli(*command(flags, tmp_path, checkpoint_steps=50)).err
    assert step in (7, 8)
    assert_identical(tmp_path, unbroken)


def test_a_robust_run_of_version_1_ends_as_it_began(flags, tmp_path, cli):
    whole = train(TrainConfig(**flags, decoding="viterbi", output_dir=tmp_path / "whole"))
    run = tmp_path / "run"
    with signalled(2, signal.SIGINT):
        assert cli(*command(flags, run, decoding="viterbi")).code == 130
    assert "--decoding was viterbi and is now spans" in cli(*command(flags, run)).err
    manifest = json.loads((run / "manifest.json").read_text()) | {"format_version": 1}
    del manifest["decoding"], manifest["span_threshold"], manifest["config"]["decoding"]
    del manifest["config"]["labelled_types"]
    checksums.write(run / "manifest.json", json.dumps(manifest))
    assert "began with --decoding=viterbi, and keeps it" in cli(*command(flags, run)).err
    assert_identical(run, whole.output_dir)
    assert Tagger.load(run).decoding == "viterbi"


@pytest.mark.parametrize("stored", ["fp32", "auto"])
def test_a_run_moved_to_a_cpu_with_bf16_units_keeps_fp32(
    flags, unbroken, stopped, tmp_path, cli, monkeypatch, stored
):
    shutil.copytree(stopped, tmp_path, dirs_exist_ok=True)
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    assert manifest["config"]["precision"] == "fp32"
    manifest["config"]["precision"] = stored
    checksums.write(tmp_path / "manifest.json", json.dumps(manifest))
    refusal = cli(*command(flags, tmp_path, precision="bf16")).err
    assert "--precision was fp32 and is now bf16" in refusal
    monkeypatch.setattr(runtime, "fastest_precision", lambda hidden: "bf16")
    assert cli(*command(flags, tmp_path)).code == 0
    assert_identical(tmp_path, unbroken)


def test_a_signal_during_the_last_dev_score_puts_it_off(
    flags, unbroken, stopped, tmp_path, cli, monkeypatch
):
    shutil.copytree(stopped, tmp_path, dirs_exist_ok=True)
    score = loop._Loop._score

    def interrupted(self, *arguments):
        if self.position.step == 21:
            signal.raise_signal(signal.SIGINT)
        score(self, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(loop._Loop, "_score", interrupted)
        assert cli(*command(flags, tmp_path)).code == 130
    assert dev_scores(tmp_path)[-1][0] == 18
    assert "Resuming from step 21\n" in cli(*command(flags, tmp_path)).err
    assert_identical(tmp_path, unbroken)


def test_a_full_disk_leaves_the_last_checkpoint_usable(flags, unbroken, tmp_path, cli):
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    try:
        # The kernel now refuses any write past this size, as it does on a full disk.
        with before_step(10, lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, usual[1]))):
            full = cli(*command(flags, tmp_path))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert full.code == 2
    assert "could not be saved (File too large)" in full.err
    assert full.err.splitlines()[-1].startswith(str(tmp_path))
    assert restore(tmp_path / "latest")["count"] in (8, 10)
    assert Tagger.load(tmp_path).tag("call anna").text == "call anna"
    assert cli(*command(flags, tmp_path)).code == 0
    assert_identical(tmp_path, unbroken)


def test_training_goes_on_while_a_checkpoint_is_written(flags, tmp_path, monkeypatch):
    write, moved_on, waits = checkpoints.write_arrays, threading.Event(), []

    def slow(path, arrays):
        waits.append(moved_on.wait(60))
        write(path, arrays)

    monkeypatch.setattr(checkpoints, "write_arrays", slow)
    with before_step(3, moved_on.set):
        train(TrainConfig(**flags, output_dir=tmp_path, max_steps=4))
    assert len(waits) >= 3
    assert all(waits)


def test_a_finished_run_is_left_as_it_is_even_when_moved(flags, unbroken, tmp_path, cli):
    run = shutil.copytree(unbroken, tmp_path / "moved")
    corpus, before = shutil.copy(flags["train"], tmp_path / "moved.jsonl"), snapshot(run)
    again = cli(*command(flags, run, train=corpus, warmup_steps=2))
    assert again.code == 0
    assert "already finished" in again.err
    assert "of 21" in again.out
    assert snapshot(run) == before


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"learning_rate": 0.01}, "since --learning_rate was 0.005 and is now 0.01. Undo"),
        ({"epochs": 8}, "since --epochs was 7 and is now 8. Undo"),
        ({"head": "crf"}, "--head was linear and is now crf"),
        ({"regime": "pmi"}, "--regime was pmi,masked_entity and is now pmi"),
        ({"train": "other"}, "since the training corpus has changed (96 records then, 95 now)."),
    ],
)
def test_another_run_is_refused_with_the_difference(
    flags, unbroken, tmp_path, cli, changes, message
):
    if "train" in changes:
        changes = {"train": tiny.write_records(tmp_path / "a.jsonl", tiny.commands(95, joined=3))}
    before, refused = snapshot(unbroken), cli(*command(flags, unbroken, **changes))
    assert refused.code == 2
    assert message in refused.err
    assert snapshot(unbroken) == before


def test_a_run_killed_before_its_manifest_starts_again(flags, tmp_path):
    for name in (".lock", ".0a1b2c.partial.json"):
        (tmp_path / name).touch()
    assert train(TrainConfig(**flags, output_dir=tmp_path, max_steps=1)).steps == 1


def test_epochs_taken_again_do_not_unseat_the_best_weights():
    best = Best().after(3, 0.5).after(6, 0.7).after(9, 0.7).after(12, 0.6)
    assert best == Best(0.7, step=9, since=6) == best.after(6, 0.9)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.mark.release
def test_two_processes_stop_together_and_train_as_one(flags, tmp_path, start, monkeypatch):
    flags = flags | {"dropout": 0, "epochs": 3}
    # The second pair then finds what the first compiled. Only GPUs need the cache off.
    monkeypatch.setenv("JAX_ENABLE_COMPILATION_CACHE", "true")
    # As on hosts without a shared disk, only process 0 has the run's folder.
    folders, port = [tmp_path / "first", tmp_path / "second"], free_port()
    joining = {"coordinator": f"127.0.0.1:{port}", "num_processes": 2}
    pair = [
        start(step, "term", command(flags, folders[i], **joining, process_id=i))
        for i, step in enumerate((-1, 4))
    ]
    alone = train(TrainConfig(**flags, output_dir=tmp_path / "alone"))
    for process in pair:
        out, err = process.communicate(timeout=250)
        assert (process.returncode, out) == (143, ""), err
        assert "2 cpu in 2 processes" in err
        assert f"Saved step {restore(folders[0] / 'latest')['count']}." in err

    port, pair = free_port(), []
    for i in range(2):
        cluster = {"JOB_ID": 1, "STEP_NODELIST": "127.0.0.1", "NTASKS": 2, "STEP_NUM_TASKS": 2}
        with monkeypatch.context() as patch:
            for name, value in (cluster | {"PROCID": i, "LOCALID": i}).items():
                patch.setenv(f"SLURM_{name}", str(value))
            patch.setenv("JAX_COORDINATOR_PORT", str(port))
            patch.setenv("JAX_COORDINATOR_BIND_ADDRESS", f"127.0.0.1:{port}")
            pair.append(start(-1, "term", command(flags, folders[i])))
    for process in pair:
        out, err = process.communicate(timeout=250)
        assert process.returncode == 0, err
        assert "Resuming from step" in err
        assert out.startswith(f"Best dev F1 {100 * alone.best_dev_f1:.2f}")
    assert not folders[1].exists()
    assert dev_scores(folders[0]) == dev_scores(alone.output_dir)
    # Adam's first moment is a running mean of gradients, so it shows a wrong scale.
    together, apart = (restore(run / "latest") for run in (folders[0], alone.output_dir))
    for name in ("head.kernel", "encoder.layers.0.expand.kernel"):
        np.testing.assert_allclose(together["mu"][name], apart["mu"][name], atol=1e-5)
        np.testing.assert_allclose(together["weights"][name], apart["weights"][name], atol=1e-3)
