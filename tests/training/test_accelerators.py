"""What a CPU can show of the way that a run goes on a GPU or a TPU."""

import concurrent.futures
import dataclasses
import json
import re
import signal
import threading
from unittest import mock

import jax
import numpy as np
import pytest

from debias_jax import TrainConfig, train
from debias_jax.models import runtime
from debias_jax.storage.checkpoints import restore
from debias_jax.training.steps import loop, stepping
from debias_jax.training.steps.step import train_steps
from tests import tiny
from tests.training.probe import prepare, probe
from tests.training.victim import signalled


@pytest.fixture(autouse=True)
def accelerator(monkeypatch):
    monkeypatch.setattr(runtime, "on_cpu", lambda: False)


def lowered(setup, state, platform):
    batch = setup.batcher(setup.sampler.examples(0))
    calls = jax.tree.map(lambda array: np.stack([array] * setup.config.steps_per_call, 1), batch)
    step = jax.jit(train_steps(setup.objective))
    arguments = state, calls, np.int32(1), setup.settings
    return jax.export.export(step, platforms=[platform])(*arguments).mlir_module()


def unrolled(setup):
    network = dataclasses.replace(setup.objective.network, looped=False)
    objective = dataclasses.replace(setup.objective, network=network)
    return dataclasses.replace(setup, objective=objective)


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
@pytest.mark.parametrize(
    "settings",
    [
        {"regime": "pmi,masked_entity,dictionary", "head": "bilstm_crf", "intents": True},
        {"head": "span"},
    ],
)
def test_the_step_lowers_with_no_call_to_the_host_and_no_trick_for_cpus(
    tiny_encoder, platform, settings
):
    module = lowered(*prepare(tiny_encoder, dropout=0.1, **settings), platform)
    assert re.search(r"dot_general.*xbf16>\) -> tensor<\S+xbf16>", module)
    assert "optimization_barrier" not in module
    assert "callback" not in module


def test_the_loop_of_layers_has_one_layers_products_and_the_same_gradients(tiny_encoder):
    setup, state = prepare(tiny_encoder, dropout=0.2, precision="fp32")
    layers = setup.manifest.architecture.layers
    looped, plain = (
        lowered(s, state, "cuda").count("dot_general") for s in (setup, unrolled(setup))
    )
    # Four dense layers and two products of attention, each once forward and twice backward.
    assert plain - looped == 18 * (layers - 1) > 0
    found, wanted = probe(setup, state)[0], probe(unrolled(setup), state)[0]
    assert np.abs(wanted["encoder.layers.0.query.kernel"]).max() > 1e-5
    for name, array in wanted.items():
        np.testing.assert_allclose(found[name], array, atol=2e-6, rtol=1e-4, err_msg=name)


def test_the_host_packs_epochs_ahead_within_its_memory(tiny_encoder, monkeypatch):
    setup, state = prepare(tiny_encoder, epochs=50)
    size = sum(a.nbytes for a in jax.tree.leaves(setup.batcher(setup.sampler.examples(0))))
    monkeypatch.setattr(stepping, "_BYTES_AHEAD", 40 * size)
    assert stepping.Stepper(setup, state)._lead() == 40
    on_cpu = dataclasses.replace(setup, accelerated=False)
    assert stepping.Stepper(on_cpu, state)._lead() == setup.sampler.steps_per_epoch == 2


def test_a_run_that_ends_early_packs_no_more(config, monkeypatch):
    pools, make = [], concurrent.futures.ThreadPoolExecutor

    def watched(*arguments):
        pools.append(mock.Mock(wraps=make(*arguments)))
        return pools[-1]

    futures = mock.Mock(ThreadPoolExecutor=watched)
    monkeypatch.setattr(stepping, "concurrent", mock.Mock(futures=futures))
    with signalled(0, signal.SIGTERM), pytest.raises(SystemExit):
        train(config("early"))
    pools[0].shutdown.assert_called_once_with(wait=False, cancel_futures=True)


@pytest.fixture
def config(tiny_encoder, tmp_path):
    corpus = tiny.write_records(tmp_path / "train.jsonl", tiny.commands(96, joined=3))
    flags = {"train": corpus, "dev": corpus, "encoder": tiny_encoder, "precision": "fp32"}
    flags |= {"learning_rate": 0.02, "epochs": 11, "checkpoint_steps": 6}
    return lambda name: TrainConfig(**flags, output_dir=tmp_path / name)


def outcome(result):
    rows = map(json.loads, (result.output_dir / "metrics.jsonl").read_text().splitlines())
    weights = restore(result.output_dir / "best"), restore(result.output_dir / "latest")["weights"]
    return [row for row in rows if "dev_f1" in row], jax.tree.map(np.ndarray.tobytes, weights)


def test_training_beside_the_dev_score_changes_nothing_even_if_stopped(config, monkeypatch):
    advance, beside = stepping.Stepper.advance, []

    def watched(self, steps):
        if threading.current_thread() is not threading.main_thread():
            beside.append(self.step)
        return advance(self, steps)

    monkeypatch.setattr(stepping.Stepper, "advance", watched)
    found = outcome(train(config("beside")))
    # Every other score has a checkpoint, and the one at 33 ends the run.
    assert beside == [3, 9, 15, 21, 27]
    with signalled(9, signal.SIGTERM), pytest.raises(SystemExit):
        train(config("stopped"))
    resumed = outcome(train(config("stopped")))
    monkeypatch.setattr(loop._Loop, "_may_train_on", lambda self: False)
    assert found == resumed == outcome(train(config("after")))
    assert len({row["dev_f1"] for row in found[0]}) > 1
