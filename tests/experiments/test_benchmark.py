import json
import subprocess
import sys

import pytest

pytest.importorskip("torch")
pytest.importorskip("accelerate")

from speed import graph_peer, workload
from tests import tiny


@pytest.fixture
def corpus(tmp_path):
    return workload.save(workload.stand_in_corpus(32, seed=0), tmp_path / "train.jsonl")


def test_the_benchmark_prints_ratios_of_its_own_figures(corpus, request):
    flags = ["--json", "--random_weights", "--encoder=tiny", f"--train={corpus}", f"--dev={corpus}"]
    flags += ["--batch_size=8", "--steps=2", "--repeats=1", "--texts=4", "--peer_batches=4"]
    flags += ["--keys=train_tuned,train_cold,predict_bulk_int8"]
    script = request.config.rootpath / "experiments" / "benchmark.py"
    report = json.loads(subprocess.check_output([sys.executable, script, *flags]))
    speeds, cold = report["sentences_per_second"], report["cold"]
    texts = report["texts_per_second"]
    assert report["ratios"] == {
        "predict_bulk_int8": texts["predict_bulk_int8"][0] / texts["pipeline_batch_4"][0],
        "train_tuned": speeds.pop("plain") / max(speeds.values()),
        "train_cold": cold["trainer"][0]["seconds"] / cold["plain"][0]["seconds"],
    }
    assert {"jax", "torch"} <= report["versions"].keys()


def test_the_packed_peer_trains_on_every_sentence(tiny_encoder, tmp_path):
    corpus = workload.save(tiny.commands(32), tmp_path / "train.jsonl")

    class Enough(Exception):
        pass

    def pause(sentences):
        raise Enough(sentences)

    job = workload.Workload(str(tiny_encoder), corpus, corpus, str(tmp_path), 8, 1e-4, 1, turn=4)
    with pytest.raises(Enough, match=r"^32$"):
        graph_peer.train(job, pause)
