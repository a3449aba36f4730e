import gzip
import json

import pytest

from debias_jax.config.reading import ReadOptions
from debias_jax.corpus.reading import read_gold_and_predicted, read_labelled

# Records and entities. The named datasets have theirs in datasets/test_catalogue.py.
COUNTS = {
    "wnut17-submission/uh_ritual.gz": (1287, 617),
    "bioner-generalization/test.txt.gz": (942, 960),
    "bioner-generalization/predictions.txt.gz": (942, 1008),
    "formats/iobes": (200, 421),
    "formats/tag-first": (50, 116),
    "formats/germeval": (2, 5),
    "formats/wikiann-indexed": (50, 74),
    "formats/conll2002/esp*": (20, 84),
    "formats/conll2002/ned*": (30, 27),
    "formats/universal-ner": (15, 17),
    "formats/kaggle-csv": (20, 55),
    "formats/huggingface": (10, 25),
    "formats/spacy": (8, 8),
    "formats/prodigy": (10, 2),
    "formats/doccano/label.jsonl": (3, 4),
    "formats/doccano/entities.jsonl": (1, 4),
    "formats/rasa/*.json": (40, 21),
    "formats/rasa/nlu.yml": (578, 258),
    "formats/brat": (1, 11),
    "formats/bioc": (2, 17),
}


@pytest.mark.parametrize("name", COUNTS)
def test_published_counts(data, name):
    sizes = [len(record.entities) for record in read_labelled([data / name], ReadOptions())]
    assert (len(sizes), sum(sizes)) == COUNTS[name]


def test_genias_nested_entities_are_all_kept(data):
    path = data / "extra/genia-nested/test.jsonl.gz"
    with gzip.open(path) as lines:
        spans = [
            {(e["start"], e["end"], e["type"]) for e in json.loads(x)["entities"]} for x in lines
        ]
    records = read_labelled([path], ReadOptions(overlaps="keep"))
    assert [{(e.start, e.end, e.type) for e in record.entities} for record in records] == spans


def test_conllevals_own_example(data):
    pairs = list(
        read_gold_and_predicted([data / "formats/conlleval"], ReadOptions(overlaps="keep"))
    )
    assert sum(len(gold.entities) for gold, _ in pairs) == 459
    assert sum(len(predicted.entities) for _, predicted in pairs) == 539
    assert sum(len({*gold.entities} & {*predicted.entities}) for gold, predicted in pairs) == 371
