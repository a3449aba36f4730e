"""Tiny models that transformers itself wrote, against its own outputs."""

import json
import string
import sys

import numpy as np
import pytest
import tokenizers

from debias_jax import InputError, Record, Tagger
from debias_jax.config.model import ModelOptions
from debias_jax.inference.loaded import LoadedModel
from debias_jax.storage.hub import ModelFiles
from debias_jax.storage.pretrained import load_pretrained

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

FAMILIES = ["bert", "roberta", "xlm-roberta", "distilbert"]
TEXTS = ["Call Anna Berg in New York", "hi", "turn off the zyxw lamp , Dev", "fly to Oslo"]
LABELS = ["O", "B-PER", "I-PER"]


def tokenizer_of(family):
    letters = [*string.ascii_letters, *",."]
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    if family == "roberta":
        learner = tokenizers.ByteLevelBPETokenizer()
        learner.train_from_iterator(TEXTS, 300, 1, show_progress=False, special_tokens=special)
        learnt = json.loads(learner.to_str())["model"]
        merges = list(map(tuple, learnt["merges"]))
        return transformers.RobertaTokenizer(vocab=learnt["vocab"], merges=merges)
    if family == "xlm-roberta":
        pieces = [*special, "▁", "▁Anna", "▁the", "▁to", *letters]
        return transformers.XLMRobertaTokenizer(vocab=[(piece, -1.0) for piece in pieces])
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "Anna", *letters]
    pieces += [f"##{letter}" for letter in letters]
    vocabulary = {piece: index for index, piece in enumerate(pieces)}
    return transformers.BertTokenizer(vocab=vocabulary, do_lower_case=False)


def write(family, folder, **saving):
    tokenizer = tokenizer_of(family)
    config = transformers.AutoConfig.for_model(
        family,
        vocab_size=len(tokenizer),
        hidden_size=16,
        num_hidden_layers=2,
        num_attention_heads=2,
        max_position_embeddings=66,
        id2label=dict(enumerate(LABELS)),
        **{"hidden_dim" if family == "distilbert" else "intermediate_size": 24},
    )
    model = transformers.AutoModelForTokenClassification.from_config(config).eval()
    torch.manual_seed(0)
    for name, weight in model.named_parameters():
        is_scale = weight.ndim == 1 and name.endswith("weight")
        torch.nn.init.normal_(weight, is_scale, 0.1 if weight.ndim == 1 else 0.3)
    model.save_pretrained(folder, **saving)
    tokenizer.save_pretrained(folder)
    return model


def their_logits(folder):
    model = transformers.AutoModelForTokenClassification.from_pretrained(folder).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, add_prefix_space=True)
    for words in map(str.split, TEXTS):
        encoded = tokenizer(words, is_split_into_words=True, return_tensors="pt")
        firsts = [encoded.word_ids().index(word) for word in range(len(words))]
        with torch.no_grad():
            yield model(encoded["input_ids"]).logits[0, firsts].numpy()


def assert_matches(folder, expected):
    model = LoadedModel.load(ModelOptions(model=str(folder)))
    texts = [model.windower.encode(Record(text)) for text in TEXTS]
    packed = np.concatenate([*model.word_logits(texts)])
    alone = np.concatenate([next(model.word_logits([text])) for text in texts])
    assert np.abs([packed - expected, alone - expected]).max() < 1e-4
    assert expected.std(0).min() > 0.01


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_matches_pytorch_going_in_and_coming_out(family, tmp_path, cli):
    source = tmp_path / "source"
    write(family, source, max_shard_size="8KB")
    assert len(list(source.glob("*.safetensors"))) > 1
    expected = np.concatenate([*their_logits(source)])
    assert_matches(source, expected)
    for form in ("hf", "onnx"):
        done = cli("export", f"--model={source}", f"--format={form}", f"--output={tmp_path / form}")
        assert done.code == 0, done.err
        assert_matches(tmp_path / form, expected)
    np.testing.assert_array_equal(np.concatenate([*their_logits(tmp_path / "hf")]), expected)


def test_robertas_windows_stay_inside_its_position_table(tmp_path):
    write("roberta", tmp_path)
    model = LoadedModel.load(ModelOptions(model=str(tmp_path)))
    text = model.windower.encode(Record("to " * 200))
    assert max(len(window.ids) for window in text.windows) == 64
    with pytest.raises(InputError, match="64 positions"):
        Tagger.load(tmp_path, max_length=65)


def test_a_missing_shard_is_named(tmp_path):
    write("bert", tmp_path, max_shard_size="8KB")
    shard = min(tmp_path.glob("*.safetensors"))
    shard.unlink()
    with pytest.raises(InputError, match=f"{shard.name} is missing"):
        Tagger.load(tmp_path)


@pytest.fixture
def biobert(tmp_path):
    """A bare vocab.txt, a pickle, and a config that names no model type."""
    source, folder = tmp_path / "source", tmp_path / "biobert"
    model = write("bert", source)
    folder.mkdir()
    torch.save(model.state_dict(), folder / "pytorch_model.bin")
    vocabulary = tokenizer_of("bert").get_vocab()
    (folder / "vocab.txt").write_text("\n".join(sorted(vocabulary, key=vocabulary.get)) + "\n")
    config = json.loads((source / "config.json").read_text())
    del config["model_type"]
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def test_a_biobert_folder_keeps_its_letter_case(biobert):
    assert_matches(biobert, np.concatenate([*their_logits(biobert.with_name("source"))]))


def test_a_pickle_without_pytorch_says_what_to_install(biobert, monkeypatch):
    assert dict(ModelFiles(str(biobert)).tensors())
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match="pip install torch"):
        dict(ModelFiles(str(biobert)).tensors())


def test_a_pickle_of_more_than_weights_is_not_loaded(biobert):
    torch.save({"template": string.Template("")}, biobert / "pytorch_model.bin")
    with pytest.raises(InputError, match="holds more than weights"):
        load_pretrained(str(biobert))


def test_the_config_may_name_another_familys_tokenizer(biobert):
    write("roberta", biobert / "body")
    (biobert / "body" / "model.safetensors").rename(biobert / "model.safetensors")
    config = json.loads((biobert / "body" / "config.json").read_text())
    del config["architectures"]
    (biobert / "config.json").write_text(json.dumps(config | {"tokenizer_class": "BertTokenizer"}))
    loaded = load_pretrained(str(biobert))
    assert loaded.tokenizer.encode("Anna").tokens == ["[CLS]", "Anna", "[SEP]"]
    assert list(loaded.tags) == LABELS
