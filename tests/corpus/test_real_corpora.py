import pytest

from debias_jax.config.reading import ReadOptions
from debias_jax.corpus.reading import read_gold_and_predicted, read_labelled

# Records and entities of the train, dev and test files.
CORPORA = {
    "conll2003/{}.conll.gz": [(14041, 23499), (3250, 5942), (3453, 5648)],
    "wnut17/{}.conll.gz": [(3394, 1975), (1009, 836), (1287, 1079)],
    "ncbi-disease/{}.tsv.gz": [(5424, 5134), (923, 787), (940, 960)],
    "bc5cdr-disease/{}.tsv.gz": [(4560, 4182), (4581, 4246), (4797, 4424)],
    "bc5cdr-chem/{}.tsv.gz": [(4560, 5203), (4581, 5347), (4797, 5385)],
    "bc2gm/{}.tsv.gz": [(12574, 15197), (2519, 3061), (5038, 6325)],
    "jnlpba/{}.tsv.gz": [(16807, 46750), (1739, 4551), (3856, 8662)],
    "linnaeus/{}.tsv.gz": [(11935, 2119), (4078, 711), (7142, 1433)],
    "s800/{}.tsv.gz": [(5733, 2557), (830, 384), (1630, 767)],
    "ncbi-disease-pubtator/{}.txt.gz": [(593, 5145), (100, 787), (100, 960)],
    "bc5cdr-pubtator/{}.txt.gz": [(500, 9385), (500, 9591), (500, 9809)],
}
COUNTS = {
    pattern.format(split): counts
    for pattern, splits in CORPORA.items()
    for split, counts in zip(("train", "dev", "test"), splits, strict=True)
} | {
    "hwu64/train.json.gz": (9960, 8253),
    "hwu64/test.json.gz": (1076, 880),
    "wnut17-submission/uh_ritual.gz": (1287, 617),
    "bioner-generalization/test.txt.gz": (942, 960),
    "bioner-generalization/predictions.txt.gz": (942, 1008),
    "formats/conlleval": (40, 459),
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


def test_conllevals_own_example(data):
    pairs = list(read_gold_and_predicted([data / "formats/conlleval"], ReadOptions()))
    assert sum(len(gold.entities) for gold, _ in pairs) == 459
    assert sum(len(predicted.entities) for _, predicted in pairs) == 539
    assert sum(len({*gold.entities} & {*predicted.entities}) for gold, predicted in pairs) == 371
