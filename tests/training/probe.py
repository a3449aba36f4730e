"""Takes a step's gradients. As a script, it saves them and a short run, on all its devices."""

import dataclasses
import sys
from pathlib import Path

import jax
import numpy as np

from debias_jax import TrainConfig, train
from debias_jax.training.setup import set_up
from debias_jax.training.step import AXIS, gradients
from tests import tiny


def prepare(encoder, **settings):
    records = tiny.commands(64, joined=4)
    config = TrainConfig(
        train="unused", output_dir="unused", encoder=encoder, **{"dropout": 0.0} | settings
    )
    return set_up(config, records, records)


def probe(setup, state, examples=None):
    """Returns the loss and each gradient by name, and the batch."""
    batch = setup.batcher(examples or setup.curriculum.examples(0))
    loss, grads = jax.pmap(
        lambda w, b, bias: gradients(setup.objective, w, b, bias, jax.random.key(0)),
        AXIS,
        in_axes=(None, 0, None),
        out_axes=None,
    )(state.weights, batch, setup.settings.bias)
    return jax.device_get({"loss": loss} | grads), batch


def full_and_sparse(encoder):
    """Probes a whole step, and one of two sentences that leaves some devices only padding."""
    setup, state = prepare(encoder, regime="pmi,masked_entity")
    full, _ = probe(setup, state)
    sparse, batch = probe(setup, state, setup.curriculum.examples(1)[:2])
    found = {f"full {name}": array for name, array in full.items()}
    found |= {f"sparse {name}": array for name, array in sparse.items()}
    return found, batch.targets.mask.sum((1, 2))


def count_step_compilations(log):
    """Of all that is compiled, only the step takes the seed, which is the one uint32."""
    return sum("Compiling" in line and "uint32[]" in line for line in log.splitlines())


def with_batcher(setup, **changes):
    return dataclasses.replace(setup, batcher=dataclasses.replace(setup.batcher, **changes))


if __name__ == "__main__":
    found, words = full_and_sparse(sys.argv[1])
    np.savez(sys.argv[2], words=words, **found)
    corpus = tiny.write_records(Path(sys.argv[3]).with_suffix(".jsonl"), tiny.commands(64))
    with jax.log_compiles():
        train(TrainConfig(train=corpus, encoder=sys.argv[1], output_dir=sys.argv[3], epochs=2))
