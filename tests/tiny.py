"""A BERT of a few kilobytes with random weights, and a corpus that it can learn."""

import json
import string

import numpy as np
import safetensors.numpy

from debias_jax.corpus.record import Entity, Record

NAMES = {
    "PER": ["anna", "ben", "carla", "dev", "anna berg", "ben holm"],
    "LOC": ["oslo", "lima", "paris", "new york"],
    "DEVICE": ["lamp", "fan", "desk lamp"],
}
COMMANDS = [
    "call {PER} now",
    "call {PER}",
    "text {PER} today",
    "{PER} is in {LOC}",
    "fly to {LOC} today",
    "turn on the {DEVICE}",
    "turn off {DEVICE} now",
    "tell {PER} to turn on the {DEVICE}",
    "what is the time now",
]
HIDDEN, POSITIONS = 32, 160


def commands(count, seed=0, joined=1):
    """Returns random records, each of up to `joined` commands."""
    rng = np.random.RandomState(seed)
    records = []
    for _ in range(count):
        text, entities = "", []
        pattern = " ".join(rng.choice(COMMANDS, rng.randint(joined) + 1))
        for literal, slot, _, _ in string.Formatter().parse(pattern):
            name = str(rng.choice(NAMES[slot])) if slot else ""
            text += literal + name
            if slot:
                entities.append(Entity(len(text) - len(name), len(text), slot))
        records.append(Record(text, tuple(entities)))
    return records


def with_intents(records):
    """Labels each record by its words. One that asks the time gets no intent."""

    def intent(words):
        if "turn" in words:
            return "switch"
        return None if "time" in words else "travel" if {"fly", "in"} & {*words} else "contact"

    return [record.with_intent(intent(record.text.split())) for record in records]


def write_records(path, records):
    path.write_text("".join(json.dumps(record.to_json()) + "\n" for record in records))
    return path


def write_encoder(folder, labels=(), layers=2, hidden=HIDDEN):
    """Writes the model as Hugging Face lays it out; with `labels`, as a token classifier."""
    phrases = COMMANDS + [name for names in NAMES.values() for name in names]
    words = sorted({word for phrase in phrases for word in phrase.split() if word.isalpha()})
    characters = string.ascii_lowercase + string.digits
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words, *characters, *".,'-[]_"]
    vocabulary += [f"##{character}" for character in characters]
    wide = hidden * 3 // 2
    shapes = {
        "embeddings.word_embeddings": (len(vocabulary), hidden),
        "embeddings.position_embeddings": (POSITIONS, hidden),
        "embeddings.token_type_embeddings": (2, hidden),
        "embeddings.LayerNorm": (hidden,),
    }
    for layer in range(layers):
        shapes |= {
            f"encoder.layer.{layer}.{name}": shape
            for name, shape in {
                "attention.self.query": (hidden, hidden),
                "attention.self.key": (hidden, hidden),
                "attention.self.value": (hidden, hidden),
                "attention.output.dense": (hidden, hidden),
                "attention.output.LayerNorm": (hidden,),
                "intermediate.dense": (wide, hidden),
                "output.dense": (hidden, wide),
                "output.LayerNorm": (hidden,),
            }.items()
        }
    if labels:
        shapes = {f"bert.{name}": shape for name, shape in shapes.items()}
        shapes["classifier"] = (len(labels), hidden)
    rng = np.random.RandomState(0)
    weights = {}
    for name, shape in shapes.items():
        # Faint positions let what is learnt on short commands hold anywhere in a long window.
        scale = 0.01 if "position" in name else 0.1
        weights[f"{name}.weight"] = rng.normal(len(shape) == 1, scale, shape)
        if not name.endswith("_embeddings"):
            weights[f"{name}.bias"] = rng.normal(0, 0.1, shape[0])
    config = {
        "model_type": "bert",
        "architectures": ["BertForTokenClassification" if labels else "BertModel"],
        "vocab_size": len(vocabulary),
        "hidden_size": hidden,
        "num_hidden_layers": layers,
        "num_attention_heads": 2,
        "intermediate_size": wide,
        "max_position_embeddings": POSITIONS,
    }
    if labels:
        config["id2label"] = dict(enumerate(labels))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "vocab.txt").write_text("\n".join(vocabulary) + "\n")
    safetensors.numpy.save_file(
        {name: array.astype(np.float32) for name, array in weights.items()},
        folder / "model.safetensors",
    )
    return folder
