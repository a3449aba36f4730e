"""The contenders run in this process, since each new one would import PyTorch or JAX afresh."""

import concurrent.futures
import contextlib
import io
import itertools
import json
import os
import pkgutil
import runpy
import subprocess
from pathlib import Path
from unittest import mock

import pytest

pytest.importorskip("torch")
pytest.importorskip("accelerate")

import benchmark

from debias_jax import Dictionary, Entity, Record, Tagger
from debias_jax.commands.export import export
from debias_jax.config.commands import ExportOptions
from debias_jax.lexicon.mentions import Mentions
from speed import cold, graph_peer, onnx_peer, plot, tagging, workload
from speed.turns import Contender, race
from tests import tiny


class Enough(Exception):
    pass


def first_turn(function, job, **options):
    """Returns how many sentences a contender takes before it pauses, and its answers."""

    def pause(sentences, answers=()):
        raise Enough(sentences, list(answers))

    with pytest.raises(Enough) as stopped, contextlib.redirect_stdout(io.StringIO()):
        function(job, pause, **options)
    return stopped.value.args


def race_here(contenders, job, turns, repeats):
    """The nth contender's turn is said to take n seconds."""
    speeds, answers = {}, {}
    for seconds, (name, racer) in enumerate(contenders.items(), 1):
        count, answers[name] = first_turn(
            pkgutil.resolve_name(racer.function), job, **racer.options
        )
        speeds[name] = [count / seconds]
    return speeds, answers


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


@pytest.mark.release
def test_the_benchmark_prints_ratios_of_its_own_figures(tmp_path, monkeypatch, capsys):
    corpus = workload.save(workload.stand_in_corpus(16, seed=0), tmp_path / "train.jsonl")
    flags = ["--json", "--random_weights", "--encoder=tiny", f"--train={corpus}", f"--dev={corpus}"]
    flags += ["--batch_size=8", "--steps=2", "--repeats=1", "--texts=4", "--peer_batches=4"]
    flags += ["--train_steps=2"]
    flags += ["--keys=train_tuned,train_cold,predict_bulk_int8,predict_tuned,predict_cold"]
    monkeypatch.setattr("sys.argv", ["benchmark.py", *flags])
    monkeypatch.setattr(benchmark, "race", race_here)
    monkeypatch.setattr(cold, "subprocess", mock.Mock(check_output=run_here))
    monkeypatch.setattr(cold, "_answered", lambda command, _: len(run_here(["", "", *command])))
    monkeypatch.setattr(tagging, "_NAMES", 10)
    monkeypatch.setattr(benchmark, "_NAMES", 100)
    threads = concurrent.futures.ThreadPoolExecutor
    monkeypatch.setattr(concurrent.futures, "ProcessPoolExecutor", lambda *_: threads(1))
    with mock.patch.dict(os.environ):
        benchmark.main()
    report = json.loads(capsys.readouterr().out)
    speeds, runs = report["sentences_per_second"], report["cold"]
    assert speeds["plain"] == 8
    assert report["texts_per_second"] == {
        "predict_bulk_int8": [4],
        "predict_tuned": [2],
        "pipeline_batch_4": [4 / 3],
        "onnx_batch_4": [1],
    }
    waits = report["seconds_to_answer"]
    assert report["ratios"] == {
        "predict_bulk_int8": 3,
        "predict_tuned": 2,
        "predict_cold": waits["pipeline"][0] / waits["run"][0],
        "train_tuned": 2,
        "train_cold": runs["trainer"][0]["seconds"] / runs["plain"][0]["seconds"],
    }
    assert report["scores"].keys() == report["texts_per_second"].keys()
    assert len(plot.plot(report).axes) == 2
    assert {"jax", "torch"} <= report["versions"].keys()


def test_the_report_is_the_mean_over_corpora():
    parts = [{"ratios": {"a": 1}, "repeats": [2, 4]}, {"ratios": {"a": 2}, "repeats": [4, 8]}]
    assert benchmark.mean(parts) == {"ratios": {"a": 1.5}, "repeats": [3, 6]}


def test_a_contender_is_scored_on_the_texts_that_it_tagged_once():
    records = [Record("Ann met Bo", (Entity(0, 3, "PER"), Entity(8, 10, "PER")))] * 2
    seen = Mentions.from_records([Record("Ann", (Entity(0, 3, "PER"),))])
    found = [[(0, 3, "PER")], [(0, 3, "PER"), (8, 10, "PER")], []]
    scores = tagging.Texts({}, records, 1).scores(found, seen)
    assert scores == pytest.approx({"f1": 600 / 7, "unseen_recall": 50})


def test_a_process_that_fails_has_no_time_to_its_first_answer(tmp_path, monkeypatch):
    (tmp_path / "slow.py").write_text("import sys; print('answer'); sys.exit(int(sys.argv[1]))")
    monkeypatch.setattr(cold, "time", mock.Mock(perf_counter=itertools.count(step=3).__next__))
    assert cold._answered(["slow", "0"], {"PYTHONPATH": str(tmp_path)}) == 3
    with pytest.raises(subprocess.CalledProcessError):
        cold._answered(["slow", "1"], {"PYTHONPATH": str(tmp_path)})


def test_the_tuned_peer_finds_what_its_model_does_whatever_the_padding(tiny_run, tmp_path):
    export(ExportOptions(model=tiny_run, format="hf", output=str(tmp_path / "hf")))
    onnx_peer.export(tmp_path / "hf")
    texts = [record.text for record in tiny.commands(40, joined=3) + tiny.commands(40)]
    ours = Tagger.load(tiny_run, decoding="greedy").tag_all(texts)
    wanted = [[(e.start, e.end, e.type) for e in record.entities] for record in ours]
    found = [[span[:3] for span in spans] for spans in onnx_peer.Tuned(tmp_path / "hf", 80)(texts)]
    assert sum(map(len, wanted)) > 80
    # Eight bits may flip a doubtful tag.
    assert sum(a == b for a, b in zip(found, wanted, strict=True)) >= 76


def test_the_dictionary_has_half_of_the_names_and_the_size_asked_for(tmp_path):
    records = tiny.commands(200)
    names = {(e.text, e.type) for record in records for e in record.entities}
    rows = Path(workload.names(records, 90, tmp_path / "names.csv")).read_text().splitlines()
    assert len(Dictionary.load(tmp_path / "names.csv")) == 90
    assert sum(tuple(row.split(",")) in names for row in rows) == -(-len(names) // 2)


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
    speeds, _ = race(field, tmp_path / "turns", turns=2, repeats=3)
    assert (tmp_path / "turns").read_text() == "a.b." * 7
    assert {name: len(values) for name, values in speeds.items()} == {"a": 3, "b": 3}


def test_the_packed_peer_trains_on_every_sentence(tiny_encoder, tmp_path):
    corpus = workload.save(tiny.commands(32), tmp_path / "train.jsonl")
    job = workload.Workload(str(tiny_encoder), corpus, corpus, str(tmp_path), 8, 1e-4, 1, turn=4)
    assert first_turn(graph_peer.train, job) == (32, [])
