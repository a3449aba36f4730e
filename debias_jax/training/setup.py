"""Turns settings and records into all that a run needs before its first step."""

import dataclasses
import hashlib
import importlib.metadata
import json
import logging
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from debias_jax import debias
from debias_jax.config.manifest import Manifest
from debias_jax.config.train import DEFAULT_EPOCHS, DEFAULT_STEPS, TrainConfig
from debias_jax.corpus.record import Record
from debias_jax.corpus.splitter import Splitter
from debias_jax.encoding.decoding import tags_for
from debias_jax.encoding.subwords import Subwords
from debias_jax.encoding.windows import Windower
from debias_jax.models import runtime
from debias_jax.models.network import Network, Weights
from debias_jax.scoring.entity_types import types_in
from debias_jax.storage.pretrained import Pretrained, load_pretrained
from debias_jax.training import masking
from debias_jax.training.batches import Batcher, Curriculum
from debias_jax.training.examples import Labeller
from debias_jax.training.objective import GATE, Bias, Objective
from debias_jax.training.step import Hyperparameters, State, initial_state, replicate

logger = logging.getLogger(__name__)

_LIBRARIES = (
    "debias-jax",
    "jax",
    "flax",
    "optax",
    "orbax-checkpoint",
    "tokenizers",
    "transformers",
)
_HEAD_DEVIATION = 0.02


@dataclasses.dataclass(frozen=True)
class Setup:
    """A run, ready to start. Its `config` has every default filled in."""

    config: TrainConfig
    manifest: Manifest
    subwords: Subwords
    curriculum: Curriculum
    batcher: Batcher
    objective: Objective
    settings: Hyperparameters
    total_steps: int


def set_up(
    config: TrainConfig, train: Sequence[Record], dev: Sequence[Record]
) -> tuple[Setup, State]:
    """Loads the encoder, encodes the corpus, and returns the plan with the starting state."""
    runtime.prepare()
    types = sorted(types_in(train))
    config = dataclasses.replace(
        config,
        mask_types=masking.mask_types(config, types),
        mask_probability=masking.mask_probability(config),
    )
    pretrained = load_pretrained(config.encoder)
    shape = pretrained.architecture.with_dropout(config.dropout)
    splitter, subwords = Splitter.like(train), Subwords(pretrained.tokenizer)
    manifest = Manifest(
        architecture=shape,
        tags=tags_for(types),
        max_length=config.max_length,
        joiners=splitter.joiners,
        placeholder_types=config.mask_types,
        data={"train": _fingerprint(train), "dev": _fingerprint(dev)},
        libraries=_versions(),
    )
    cpu = runtime.on_cpu()
    half = config.precision == "bf16" or (config.precision == "auto" and not cpu)
    network = Network.of(manifest, "bfloat16" if half else "float32")
    weights = _starting_weights(pretrained, network, config, train, subwords)

    _report_cut_words(train, splitter)
    windower = Windower(subwords, splitter, config.max_length, config.mask_types)
    labeller = Labeller(windower, {tag: i for i, tag in enumerate(manifest.tags)}, shape.vocabulary)
    curriculum = Curriculum(train, labeller, config)
    steps = total_steps(config, curriculum.steps_per_epoch)
    config = dataclasses.replace(
        config,
        max_steps=steps,
        steps_per_call=config.steps_per_call or (1 if cpu else 8),
        learning_rate=_or(config.learning_rate, min(5e-5 * (768 / shape.hidden) ** 2, 5e-4)),
        warmup_steps=_or(config.warmup_steps, steps // 10),
    )
    bias = None
    if "pmi" in config.regime:
        table = jax.jit(debias.pmi_table)(
            labeller.tag_counts(curriculum.unmasked), config.bias_smoothing
        )
        bias = Bias(table, np.float32(config.length_lambda))
    settings = Hyperparameters(
        seed=np.uint32(config.seed),
        learning_rate=np.float32(config.learning_rate),
        warmup_steps=np.int32(config.warmup_steps or 0),
        total_steps=np.int32(steps),
        weight_decay=np.float32(config.weight_decay),
        max_grad_norm=np.float32(config.max_grad_norm),
        bias=bias,
    )
    setup = Setup(
        config=config,
        manifest=dataclasses.replace(manifest, config=dataclasses.asdict(config)),
        subwords=subwords,
        curriculum=curriculum,
        batcher=Batcher.plan(curriculum, config, shape.hidden, jax.local_device_count(), cpu=cpu),
        objective=Objective(network, config.fusion),
        settings=replicate(settings),
        total_steps=steps,
    )
    return setup, initial_state(weights)


def total_steps(config: TrainConfig, steps_per_epoch: int) -> int:
    """Returns the run's length. By default a small corpus gets more epochs, so that it learns."""
    epochs = config.epochs or max(DEFAULT_EPOCHS, -(-DEFAULT_STEPS // steps_per_epoch))
    return config.max_steps or epochs * steps_per_epoch


def _or(given: Any, default: Any) -> Any:
    return default if given is None else given


def _starting_weights(
    pretrained: Pretrained,
    network: Network,
    config: TrainConfig,
    train: Sequence[Record],
    subwords: Subwords,
) -> Weights:
    """Only the head, the placeholders and the gate are new. All else must be in the checkpoint."""
    hidden = network.architecture.hidden
    rng = np.random.default_rng(config.seed)
    placeholders = np.zeros((network.features, hidden), np.float32)
    new: Weights = {
        "head.kernel": rng.normal(0, _HEAD_DEVIATION, (hidden, network.tags)).astype(np.float32),
        "head.bias": np.zeros(network.tags, np.float32),
        "encoder.placeholders.embedding": placeholders,
    }
    weights = network.checked(pretrained.weights | new, config.encoder)
    table = np.asarray(weights["encoder.subwords.embedding"])
    for row, name in enumerate(config.mask_types):
        placeholders[row] = _typical_embedding(table, subwords, train, name)
    if config.fusion != "product":
        weights[GATE] = np.zeros(hidden, np.float32)
    return weights


def _typical_embedding(
    table: Float[np.ndarray, "vocabulary hidden"],
    subwords: Subwords,
    train: Sequence[Record],
    name: str,
) -> Float[np.ndarray, " hidden"]:
    """Returns the mean of a type's first subwords, which already reads as such a name."""
    firsts = [
        subwords.split(e.text)[0] for record in train for e in record.entities if e.type == name
    ]
    return np.average(table, axis=0, weights=np.bincount(firsts, minlength=len(table)))


def _report_cut_words(train: Sequence[Record], splitter: Splitter) -> None:
    cut = 0
    for record in train:
        if record.entities:
            words = splitter.words(record)
            starts, ends = {start for start, _ in words}, {end for _, end in words}
            cut += sum(e.start not in starts or e.end not in ends for e in record.entities)
    if cut:
        logger.warning(
            "%d training spans start or end inside a word. The model learns to tag the whole word.",
            cut,
        )


def _fingerprint(records: Sequence[Record]) -> dict[str, Any]:
    digest = hashlib.sha256()
    for record in records:
        spans = [(entity.start, entity.end, entity.type) for entity in record.entities]
        digest.update(json.dumps([record.text, record.words, spans]).encode())
    return {"records": len(records), "sha256": digest.hexdigest()}


def _versions() -> dict[str, str]:
    # A checkout that is run in place has no metadata of its own.
    return {
        name: found.version
        for name in _LIBRARIES
        for found in importlib.metadata.distributions(name=name)
    }
