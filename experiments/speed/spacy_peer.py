"""spaCy's own tagger, as its `efficiency` settings build it: a small CNN without word vectors."""

import itertools
import random
import time
from pathlib import Path
from typing import Any

from debias_jax import Record, read
from lists.rewrites import naturally_spaced
from speed.workload import Workload

_BATCH = 32


def train(job: Workload, seconds: float, folder: Path) -> None:
    """Trains on raw text for that much CPU time, and keeps the epoch with the best dev F1."""
    import spacy
    from spacy.cli.init_config import init_config

    spacy.util.fix_random_seed(0)
    nlp = spacy.util.load_model_from_config(init_config(pipeline=["ner"]), auto_fill=True)
    examples, dev = ([_example(nlp, one) for one in read(path)] for path in (job.train, job.dev))
    optimiser, end, best = nlp.initialize(lambda: examples), time.process_time() + seconds, -1.0
    for epoch in itertools.count():
        random.Random(epoch).shuffle(examples)
        for batch in spacy.util.minibatch(examples, _BATCH):
            nlp.update(batch, drop=0.1, sgd=optimiser)
            if late := time.process_time() > end:
                break
        if (score := nlp.evaluate(dev)["ents_f"] or 0) > best:
            best, weights = score, nlp.to_bytes()
        if late:
            break
    nlp.from_bytes(weights).to_disk(folder)


def _example(nlp: Any, record: Record) -> Any:
    """Its reference has the corpus's words, and spaCy aligns its own tokens with them."""
    from spacy.tokens import Doc
    from spacy.training import Example
    from spacy.util import get_words_and_spaces

    raw = naturally_spaced(record)
    words = [record.text[start:end] for start, end in record.words or ()]
    gold = Doc(nlp.vocab, *get_words_and_spaces(words, raw.text))
    spans = (gold.char_span(e.start, e.end, e.type) for e in raw.entities)
    gold.set_ents([span for span in spans if span is not None])
    return Example(nlp.make_doc(raw.text), gold)
