"""Orders unlabelled texts by what their labels would teach a model, for each word of work.

A word teaches two things: its own spelling, and its place between its neighbours. Each such lesson
is worth the model's uncertainty there, more if the pool repeats it, and less for each text already
picked that holds it. So the picks differ from each other, and are no mere oddities.
"""

import heapq
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from debias_jax.corpus.record import Record
from debias_jax.inference.probabilities import WordProbabilities
from debias_jax.workflows.labelling.near_duplicates import NearDuplicates, form_of

# Opening a text costs as much as reading this many words. Without it, fragments would win.
OPENING_COST = 5
# Words that the model is surer of teach nothing, and take no memory.
_LEAST_UNCERTAINTY = 0.01


class _Candidate(NamedTuple):
    tagged: Record
    cost: int
    lessons: Int[np.ndarray, " lessons"]
    uncertainties: Float[np.ndarray, " lessons"]


def uncertainty(said: WordProbabilities) -> Float[np.ndarray, " words"]:
    """Returns the chance that two draws of a word's tag differ. A sure nested entity adds none."""
    share = said.expected % 1
    return (share * (1 - share)).sum(-1)


def picks(pool: Iterable[WordProbabilities], labelled: Iterable[str] = ()) -> Iterator[Record]:
    """Yields the pool's tagged records, best first, without the near-duplicates of earlier texts.

    Args:
        labelled: The texts that need no labels.
    """
    numbers: dict[Hashable, int] = {}
    candidates = [_candidate(said, numbers) for said in pool if said.words]
    repeats, taught = np.zeros((2, len(numbers)))
    for candidate in candidates:
        repeats[candidate.lessons] += 1
    weights = 1 + np.log(repeats)

    def entry(index: int) -> tuple[float, int]:
        _, cost, lessons, uncertainties = candidates[index]
        return -float(uncertainties @ (weights[lessons] / (1 + taught[lessons]))) / cost, index

    queue, met = sorted(map(entry, range(len(candidates)))), NearDuplicates(labelled)
    while queue:
        # A worth only falls, so one that is up to date and still the best needs no other's update.
        _, index = fresh = entry(heapq.heappop(queue)[1])
        if queue and fresh > queue[0]:
            heapq.heappush(queue, fresh)
        elif (record := candidates[index].tagged).text not in met:
            met.add(record.text)
            taught[candidates[index].lessons] += 1
            yield record


def _candidate(said: WordProbabilities, numbers: dict[Hashable, int]) -> _Candidate:
    """Numbers the text's lessons. Among neighbours, any name stands for all of its tag."""
    forms = [form_of(said.tagged.text[start:end]) for start, end in said.words]
    tags = said.expected.argmax(-1).tolist()
    pattern = ["", *(tag or form for tag, form in zip(tags, forms, strict=True)), ""]
    worth: dict[int, float] = {}
    for word, unsure in enumerate(uncertainty(said).tolist()):
        if unsure >= _LEAST_UNCERTAINTY:
            for lesson in (forms[word], (pattern[word], tags[word], pattern[word + 2])):
                number = numbers.setdefault(lesson, len(numbers))
                worth[number] = max(unsure, worth.get(number, 0))
    lessons, values = np.array(list(worth), np.int32), np.array(list(worth.values()), np.float32)
    return _Candidate(said.tagged, len(forms) + OPENING_COST, lessons, values)
