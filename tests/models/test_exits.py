"""Tagging through early exits, against PyTorch's layers run on one window at a time."""

import dataclasses

import numpy as np
import pytest

from debias_jax import Record
from debias_jax.corpus.splitter import Splitter
from debias_jax.models.network import Network
from debias_jax.models.subwords import Subwords
from debias_jax.models.windows import STAYS, Windower
from debias_jax.pipeline.jax_backend import JaxBackend
from debias_jax.pipeline.onnx_backend import OnnxBackend
from debias_jax.storage.onnx_export import write_onnx
from debias_jax.storage.pretrained import load_model

torch = pytest.importorskip("torch")

from tests.tiny_families import TEXTS, write  # noqa: E402


def with_exit(variant, folder, threshold=0.1, **changes):
    """Returns PyTorch's model, and ours with a random exit between its two layers."""
    theirs = write(variant, folder)
    manifest, tokenizer, weights = load_model(str(folder))
    manifest = dataclasses.replace(manifest, exits=(1,), exit_threshold=threshold, **changes)
    rng = np.random.default_rng(0)
    for name, shape in Network.of(manifest).shapes().items():
        weights.setdefault(name, rng.normal(0, 1.5, shape).astype(np.float32))
    windower = Windower(Subwords(tokenizer), Splitter(), 64)
    windows = [windower.encode(Record(text)).windows[0] for text in TEXTS]
    return theirs, manifest, weights, windows


def exported(manifest, weights, folder, *, int8=False):
    write_onnx(folder / "model.onnx", manifest, weights, int8=int8)
    return OnnxBackend((folder / "model.onnx").read_bytes(), manifest)


@torch.no_grad()
def by_brute_force(model, weights, window, threshold):
    """Returns the words' logits, and how many subwords stayed."""
    first, last = model.bert.encoder.layer
    x = first(model.bert.embeddings(torch.tensor([window.ids])))[0]
    read = torch.nn.functional.layer_norm(x, x.shape[-1:]).numpy()
    logits = read @ weights["exits.0.kernel"] + weights["exits.0.bias"]
    doubts = 1 - torch.tensor(logits).softmax(-1).max(-1).values.numpy()
    raised = doubts * np.exp(0 if window.cautions is None else np.minimum(window.cautions, 80))
    doubted = np.flatnonzero(raised >= threshold).tolist()
    stay = sorted({*range(len(x))} & {to for at in doubted for to in (0, at - 1, at, at + 1)})
    if stay:
        logits[stay] = model.classifier(last(x[None, stay])[0]).numpy()
    return logits[window.first_subwords], len(stay)


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return with_exit("bert", tmp_path_factory.mktemp("bert"))


@pytest.mark.parametrize(("threshold", "caution"), [(0.1, 0), (0.4, 0), (0.4, 3), (0.9, 0)])
def test_both_back_ends_follow_the_rule(bert, threshold, caution, tmp_path):
    theirs, manifest, weights, windows = bert
    manifest, rng = (
        dataclasses.replace(manifest, exit_threshold=threshold),
        np.random.default_rng(0),
    )
    windows = [
        dataclasses.replace(w, cautions=rng.integers(0, caution + 1, len(w.ids))) for w in windows
    ]
    expected, stayed = zip(
        *(by_brute_force(theirs, weights, w, threshold) for w in windows), strict=True
    )
    subwords = sum(len(window.ids) for window in windows)
    assert 0 < sum(stayed) < subwords if threshold < 0.9 else not any(stayed)
    ours = JaxBackend.of(manifest, weights)
    for backend in (ours, exported(manifest, weights, tmp_path)):
        found = backend.logits(windows)
        np.testing.assert_allclose(np.concatenate(found), np.concatenate(expected), atol=1e-3)
    assert ours.work.tolist() == [subwords + sum(stayed), 2 * subwords]


def test_an_export_can_still_run_every_layer(bert, tmp_path):
    theirs, manifest, weights, windows = bert
    expected = np.concatenate([by_brute_force(theirs, weights, w, 0)[0] for w in windows])
    kept = [dataclasses.replace(w, cautions=np.full(len(w.ids), STAYS)) for w in windows]
    cautioned = exported(manifest, weights, tmp_path).logits(kept)
    off = dataclasses.replace(manifest, exit_threshold=0.0)
    for found in (
        cautioned,
        OnnxBackend((tmp_path / "model.onnx").read_bytes(), off).logits(windows),
    ):
        np.testing.assert_allclose(np.concatenate(found), expected, atol=1e-3)


def test_an_int8_text_does_not_depend_on_its_batch(bert, tmp_path):
    _, manifest, weights, windows = bert
    backend = exported(manifest, weights, tmp_path, int8=True)
    alone = [backend.logits([window])[0] for window in windows]
    np.testing.assert_allclose(
        np.concatenate(backend.logits(windows)), np.concatenate(alone), atol=1e-4
    )


@pytest.mark.parametrize("variant", ["deberta", "modernbert"])
def test_relative_positions_close_up_alike_and_placeholders_stay(variant, tmp_path):
    _, manifest, weights, windows = with_exit(variant, tmp_path, 0.3, placeholder_types=("PER",))
    ours, graph = JaxBackend.of(manifest, weights), exported(manifest, weights, tmp_path)
    together = np.concatenate(ours.logits(windows))
    assert 0.5 < ours.work[0] / ours.work[1] < 1
    alone = [graph.logits([window])[0] for window in windows]
    for found in (alone, graph.logits(windows)):
        np.testing.assert_allclose(np.concatenate(found), together, atol=1e-3)

    # No doubt reaches this threshold, so only a placeholder, its neighbours and the start stay.
    sure = dataclasses.replace(manifest, exit_threshold=0.9)
    ours, row = JaxBackend.of(sure, weights), [1.0] + [0.0] * (Network.of(sure).features - 1)
    masked = [dataclasses.replace(windows[0], placeholders=[(4, row)]), *windows[1:]]
    expected = np.concatenate(ours.logits(masked))
    assert ours.work[0] - ours.work[1] // 2 == 4
    found = exported(sure, weights, tmp_path).logits(masked)
    np.testing.assert_allclose(np.concatenate(found), expected, atol=1e-3)
