"""The contenders run in this process, since each new one would import PyTorch or JAX afresh."""

import concurrent.futures
import contextlib
import io
import json
import os
import pkgutil
import runpy
from unittest import mock

import pytest

pytest.importorskip("torch")
pytest.importorskip("accelerate")

import benchmark

from speed import cold, graph_peer, tagging, workload
from speed.turns import Contender, race
from tests import tiny


class Enough(Exception):
    pass


def first_turn(function, job, **options):
    """Returns how many sentences a contender takes before it pauses."""

    def pause(sentences):
        raise Enough(sentences)

    with pytest.raises(Enough) as stopped, contextlib.redirect_stdout(io.StringIO()):
        function(job, pause, **options)
    return stopped.value.args[0]


def race_here(contenders, job, turns, repeats):
    """The nth contender's turn is said to take n seconds."""
    return {
        name: [first_turn(pkgutil.resolve_name(racer.function), job, **racer.options) / seconds]
        for seconds, (name, racer) in enumerate(contenders.items(), 1)
    }


def run_here(command, **_):
    _, _, module, *arguments = command
    with (
        mock.patch("sys.argv", [module, *arguments]),
        contextlib.redirect_stdout(io.StringIO()) as out,
    ):
        try:
            runpy.run_module(module, run_name="__main__")
        except SystemExit as end:
            assert not end.code
    return out.getvalue()


def test_the_benchmark_prints_ratios_of_its_own_figures(tmp_path, monkeypatch, capsys):
    corpus = workload.save(workload.stand_in_corpus(16, seed=0), tmp_path / "train.jsonl")
    flags = ["--json", "--random_weights", "--encoder=tiny", f"--train={corpus}", f"--dev={corpus}"]
    flags += ["--batch_size=8", "--steps=2", "--repeats=1", "--texts=4", "--peer_batches=4"]
    flags += ["--keys=train_tuned,train_cold,predict_bulk_int8"]
    monkeypatch.setattr("sys.argv", ["benchmark.py", *flags])
    monkeypatch.setattr(benchmark, "race", race_here)
    monkeypatch.setattr(cold, "subprocess", mock.Mock(check_output=run_here))
    monkeypatch.setattr(tagging, "_NAMES", 10)
    threads = concurrent.futures.ThreadPoolExecutor
    monkeypatch.setattr(concurrent.futures, "ProcessPoolExecutor", lambda *_: threads(1))
    with mock.patch.dict(os.environ):
        benchmark.main()
    report = json.loads(capsys.readouterr().out)
    speeds, runs = report["sentences_per_second"], report["cold"]
    assert speeds["plain"] == 8
    assert report["texts_per_second"] == {"predict_bulk_int8": [4], "pipeline_batch_4": [2]}
    assert report["ratios"] == {
        "predict_bulk_int8": 2,
        "train_tuned": 2,
        "train_cold": runs["trainer"][0]["seconds"] / runs["plain"][0]["seconds"],
    }
    assert {"jax", "torch"} <= report["versions"].keys()


def test_contenders_take_turns_each_in_its_own_environment(tmp_path, monkeypatch):
    (tmp_path / "scribe.py").write_text(
        "import os\n"
        "def write(path, pause, mark):\n"
        "    while True:\n"
        "        with open(path, 'a') as file:\n"
        "            file.write(os.environ['LETTER'] + mark)\n"
        "        pause(1)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    field = {
        letter: Contender("scribe:write", {"mark": "."}, {"LETTER": letter}) for letter in "ab"
    }
    speeds = race(field, tmp_path / "turns", turns=2, repeats=3)
    assert (tmp_path / "turns").read_text() == "a.b." * 7
    assert {name: len(values) for name, values in speeds.items()} == {"a": 3, "b": 3}


def test_the_packed_peer_trains_on_every_sentence(tiny_encoder, tmp_path):
    corpus = workload.save(tiny.commands(32), tmp_path / "train.jsonl")
    job = workload.Workload(str(tiny_encoder), corpus, corpus, str(tmp_path), 8, 1e-4, 1, turn=4)
    assert first_turn(graph_peer.train, job) == 32
