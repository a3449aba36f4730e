"""Scores a model on short commands unlike any in its training."""

import re
import statistics
import tomllib
from collections.abc import Callable, Sequence
from pathlib import Path

from debias_jax import Entity, PersonalDB, Record
from lists.rows import ListTagger, tag

_COMMANDS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


def score_commands(tagger: ListTagger, person: str, split: str) -> dict[str, float]:
    """Returns the share of right answers of each kind."""
    given = _COMMANDS[split]
    names, contacts = re.split(r",\s*", given["names"]), PersonalDB()
    for name in (*names, *given["ordinary_names"]):
        contacts.add(name.title(), person)

    def share(
        gold: Sequence[Record],
        right: Callable[[Entity, list[Entity]], bool],
        listed: bool = True,
        expect: str | None = None,
    ) -> float:
        tagged = tag(tagger, gold, contacts if listed else None, expect)
        verdicts = [
            right(wanted.entities[0], [e for e in found.entities if e.type == person])
            for wanted, found in zip(gold, tagged, strict=True)
        ]
        return round(statistics.mean(verdicts), 5)

    unlike = [_filled(command, name) for command in given["commands"] for name in names]
    plain = [_filled(c, name) for c in given["commands"] for name in given["ordinary_names"]]
    uses = [_filled(*_unbracketed(text)) for text in given["ordinary_uses"]]
    return {
        "unlisted": share(unlike, _found, listed=False),
        "listed": share(unlike, _found),
        "call": share([_filled("call {}", name) for name in given["ordinary_names"]], _found),
        "ordinary": share(plain, _found),
        "expected": share(plain, _found, expect=person),
        "rejected": share(uses, _rejected),
    }


def _filled(command: str, name: str) -> Record:
    start = command.index("{}")
    return Record(command.format(name), (Entity(start, start + len(name), "name"),))


def _unbracketed(text: str) -> tuple[str, str]:
    before, word, after = re.split(r"[\[\]]", text)
    return f"{before}{{}}{after}", word


def _found(name: Entity, people: list[Entity]) -> bool:
    return any((e.start, e.end) == (name.start, name.end) for e in people)


def _rejected(word: Entity, people: list[Entity]) -> bool:
    return not any(e.start < word.end and word.start < e.end for e in people)
