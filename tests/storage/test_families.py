"""Tiny models that transformers itself wrote, against its own outputs."""

import dataclasses
import json

import jax
import numpy as np
import onnxruntime
import pytest

from debias_jax import InputError, Record
from debias_jax.config.manifest import Architecture
from debias_jax.config.model import ModelOptions
from debias_jax.corpus.splitter import Splitter
from debias_jax.models.encoders import FAMILIES
from debias_jax.models.encoders.family import HINTS, PLACEHOLDERS, SUBWORDS
from debias_jax.models.graph import Graph
from debias_jax.models.network import Network
from debias_jax.models.packing import Inputs, fill, pack
from debias_jax.models.subwords import Subwords
from debias_jax.models.windows import Windower
from debias_jax.pipeline.neural import LoadedModel
from debias_jax.storage.hf_export import write_hf
from debias_jax.storage.onnx_export import save_graph, write_onnx
from debias_jax.storage.pretrained import load_model, load_pretrained
from debias_jax.storage.run import RunFolder
from tests import tiny

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from tests.tiny_families import LABELS, TEXTS, VARIANTS, their_logits, write  # noqa: E402


def distance(found, expected):
    return np.abs(found - expected).max()


def onnx_logits(source, folder, *, int8):
    manifest, subwords, weights, _ = source
    RunFolder(folder).describe(manifest, subwords.tokenizer)
    write_onnx(RunFolder(folder).onnx, manifest, weights, int8=int8)
    model = LoadedModel.load(ModelOptions(model=str(folder)))
    texts = [model.windower.encode(Record(text)) for text in TEXTS]
    return np.concatenate([one.outputs for one in model.read(texts)])


@pytest.fixture(scope="module", params=VARIANTS)
def source(request, tmp_path_factory):
    """A model as we load it from shards, and PyTorch's logits."""
    folder = tmp_path_factory.mktemp(request.param)
    write(request.param, folder, max_shard_size="8KB")
    assert len(list(folder.glob("*.safetensors"))) > 1
    expected = their_logits(folder)
    assert expected.std(0).min() > 0.01
    manifest, tokenizer, weights = load_model(str(folder))
    return manifest, Subwords(tokenizer), weights, expected


def test_packed_and_unpacked_windows_match_pytorch(source):
    manifest, subwords, weights, expected = source
    windower = Windower(subwords, Splitter(), 64)
    windows = [windower.encode(Record(text)).windows[0] for text in TEXTS]
    lengths = [len(window.ids) for window in windows]
    # The longest fills its own row to the end, and the others share one.
    layout = ((1, max(lengths)), (1, 64))
    (packed,) = pack(lengths, layout)
    run = jax.jit(Network.of(manifest))

    def logits(placement):
        inputs = fill(windows, placement, layout, 0)
        found = np.asarray(run(weights, inputs)[0])
        return {i: found[inputs.word_segments == n] for n, (i, _) in enumerate(placement, 1)}

    together, order = logits(packed), range(len(windows))
    assert distance(np.concatenate([together[i] for i in order]), expected) < 1e-4
    assert distance(np.concatenate([logits([(i, 0)])[i] for i in order]), expected) < 1e-4


def test_a_hugging_face_export_gives_the_same_logits(source, tmp_path):
    manifest, subwords, weights, expected = source
    write_hf(tmp_path, manifest, subwords, weights)
    np.testing.assert_array_equal(their_logits(tmp_path, exported=True), expected)
    assert load_pretrained(str(tmp_path)).manifest.architecture == manifest.architecture


@pytest.mark.filterwarnings("ignore:Tokenizer does not support real words")
def test_the_pipeline_tags_an_exports_words_alike(source, tmp_path):
    manifest, subwords, weights, expected = source
    # With no tag to continue an entity, each word is a group of its own.
    tags = ("B-X", "B-Y", "B-Z")
    write_hf(tmp_path, dataclasses.replace(manifest, tags=tags), subwords, weights)
    tag = transformers.pipeline("token-classification", str(tmp_path), aggregation_strategy="first")
    # SentencePiece's offsets include the space before a word.
    space = " " if manifest.architecture.family in ("xlm-roberta", "deberta-v2") else ""
    found = [
        (text[group["start"] : group["end"]].lstrip(space), f"B-{group['entity_group']}")
        for text in TEXTS
        for group in tag(text)
    ]
    best = [tags[index] for index in expected.argmax(-1)]
    assert found == list(zip(" ".join(TEXTS).split(), best, strict=True))


def test_an_onnx_export_matches_pytorch(source, tmp_path):
    assert distance(onnx_logits(source, tmp_path, int8=False), source[-1]) < 1e-4


def test_an_int8_export_stays_near_pytorch(source, tmp_path):
    error = onnx_logits(source, tmp_path, int8=True) - source[-1]
    assert 1e-4 < np.linalg.norm(error) / np.linalg.norm(source[-1]) < 0.1


@pytest.mark.parametrize("variant", ["electra", "modernbert"])
def test_placeholders_and_hints_enter_as_embeddings(variant, tmp_path):
    model, pretrained = write(variant, tmp_path), load_pretrained(str(tmp_path))
    table, rng = pretrained.weights[SUBWORDS], np.random.default_rng(0)
    extra = rng.normal(0, 0.1, (2, 3, table.shape[1])).astype(np.float32)
    weights = pretrained.weights | {PLACEHOLDERS: extra[0], HINTS: extra[1]}
    ids, (placeholders, hints) = np.arange(5, 11), np.zeros((2, 6, 3), np.float32)
    placeholders[1], hints[1, 0], hints[4, 1:] = (0.5, 0.5, 0), 1, 1
    embedded = table[ids]
    embedded[1] = (extra[0, 0] + extra[0, 1]) / 2 + 10 * extra[1, 0]
    embedded[4] += 10 * (extra[1, 1] + extra[1, 2])
    expected = model(inputs_embeds=torch.tensor(embedded[None])).logits[0].detach().numpy()

    places, ones = np.arange(6), np.ones((1, 6), np.int64)
    inputs = Inputs(ids, places, (ones,), placeholders, places, ones[0], hints)
    network = Network(pretrained.manifest.architecture, tags=3, features=3, hints=3)
    assert distance(jax.jit(network)(weights, inputs)[0], expected) < 1e-4

    graph = Graph(weights, int8=False)
    architecture, family = network.architecture, FAMILIES[network.architecture.family]
    hidden = family.embed_graph(graph, architecture)
    for layer in range(architecture.layers):
        hidden = family.through_graph(graph, architecture, hidden, range(layer, layer + 1))
    logits = graph.dense(hidden, "head")
    graph.output("logits", logits, ["subwords", 3])
    save_graph(graph, tmp_path / "model.onnx")
    feed = {
        "input_ids": ids,
        "attention_mask": ones[0],
        "placeholders": placeholders,
        "hints": hints,
    }
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    (found,) = session.run(None, {name: array[None] for name, array in feed.items()})
    assert distance(found, expected) < 1e-4


def test_a_hugging_face_export_does_not_drop_hints(tmp_path):
    manifest, tokenizer, weights = load_model(str(tiny.write_encoder(tmp_path, LABELS)))
    manifest = dataclasses.replace(manifest, dictionary_types=("PER",))
    with pytest.raises(InputError, match="without its dictionary this model would tag differently"):
        write_hf(tmp_path, manifest, Subwords(tokenizer), weights | {HINTS: np.ones((1, 32))})


def test_an_architecture_survives_json(source):
    architecture = source[0].architecture
    stored = json.loads(json.dumps(dataclasses.asdict(architecture)))
    assert {Architecture(**stored)} == {architecture}


@pytest.mark.parametrize(
    "variant",
    ["modernbert", *(pytest.param(v, marks=pytest.mark.release) for v in ("electra", "deberta"))],
)
def test_a_bare_encoder_trains_with_placeholders_and_exports(variant, tmp_path, cli):
    write(variant, tmp_path / "bare", "AutoModel")
    corpus = tiny.write_records(tmp_path / "train.jsonl", tiny.commands(24))
    done = cli(
        *("train", f"--train={corpus}", f"--dev={corpus}", f"--encoder={tmp_path / 'bare'}"),
        *(f"--output_dir={tmp_path / 'run'}", "--max_steps=2", "--max_length=32"),
        *("--regime=masked_entity", "--mask_types=PER", "--dropout=0.1"),
    )
    assert done.code == 0, done.err
    before, after = load_pretrained(str(tmp_path / "bare")), load_model(str(tmp_path / "run"))[2]
    unmoved = [name for name, array in before.weights.items() if np.array_equal(array, after[name])]
    assert not unmoved
    for form in ("hf", "onnx"):
        # An export checks itself against its source, placeholders included.
        flags = f"--model={tmp_path / 'run'}", f"--format={form}", f"--output={tmp_path / form}"
        done = cli("export", *flags)
        assert done.code == 0, done.err
