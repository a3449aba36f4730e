"""Writes tasks that fit the user's own project of Label Studio."""

import collections
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from debias_jax.corpus.project import Project, task_of
from debias_jax.corpus.record import Entity, Record

# The names in Label Studio's own template for named entities.
_KEY, _TO_NAME, _FROM_NAME = "text", "text", "label"
# An export may open with tasks that nobody has labelled. So many wait for one that shows the names.
_LOOKAHEAD = 10_000


def tasks(
    records: Iterable[Record], project: Project, losses: collections.Counter[str]
) -> Iterator[dict[str, Any]]:
    """Yields a task for each tagged record, and learns the project's names on the way."""
    records, held = iter(records), []
    for record in itertools.islice(records, _LOOKAHEAD):
        held.append(record)
        project.learn(task := task_of(record))
        if task is None or project.from_names:
            break
    for record in itertools.chain(held, records):
        yield as_task(record, project, losses)


def as_task(
    tagged: Record,
    project: Project,
    losses: collections.Counter[str],
    labels: Sequence[Entity] | None = None,
    score: float | None = None,
) -> dict[str, Any]:
    """Returns the record's task, or a new one, with the entities as its one prediction.

    Args:
        labels: Become the annotation of a new task.
        score: Label Studio can sort tasks by this. Default: that of the least sure entity.
    """
    project.learn(source := task_of(tagged))
    key, to_name = project.key or _KEY, project.to_name or _TO_NAME
    if source:
        task = dict(source.fields)
        losses["earlier predictions replaced"] += len(task.get("predictions") or ())
        losses["tasks that may not fit their project, whose names --project would give"] += not (
            project.to_name
        )
        task["data"] = task["data"] if key in task["data"] else task["data"] | {key: tagged.text}
        if isinstance(task.get("annotations"), list):
            task["annotations"] = [_aimed(one, to_name) for one in task["annotations"]]
    else:
        task = {"data": _data(tagged, key)}
        if labels is not None:
            task["annotations"] = [{"result": _results(labels, "a", project, losses)}]
    losses["candidates left out"] += sum(len(entity.candidates) for entity in tagged.entities)
    results = _results(tagged.entities, "e", project, losses)
    prediction: dict[str, Any] = {"model_version": "debias-jax", "result": results}
    scores = [e.score for e in tagged.entities if e.score is not None] if score is None else [score]
    if scores:
        prediction["score"] = round(min(scores), 6)
    return task | {"predictions": [prediction]}


def _data(record: Record, key: str) -> dict[str, Any]:
    data = record.to_json()
    del data["entities"]
    if key != _KEY and key in data:
        data[f"input_{key}"] = data.pop(key)
    return {key if name == _KEY else name: value for name, value in data.items()}


def _aimed(annotation: Any, to_name: str) -> Any:
    """The results that were rebuilt from a flat export do not know their text's tag."""
    if not isinstance(annotation, dict) or not isinstance(annotation.get("result"), list):
        return annotation
    results = [
        one | {"to_name": to_name} if isinstance(one, dict) and one.get("to_name") == "" else one
        for one in annotation["result"]
    ]
    return annotation | {"result": results}


def _results(
    entities: Sequence[Entity], prefix: str, project: Project, losses: collections.Counter[str]
) -> list[dict[str, Any]]:
    results, usual = [], next(iter(project.from_names.values()), _FROM_NAME)
    for number, entity in enumerate(entities):
        value = {"start": entity.start, "end": entity.end, "text": entity.text}
        result: dict[str, Any] = {
            "id": f"{prefix}{number}",
            "from_name": project.from_names.get(entity.type, usual),
            "to_name": project.to_name or _TO_NAME,
            "type": "labels",
            "value": value | {"labels": [entity.type]},
        }
        if entity.score is not None:
            result["score"] = round(entity.score, 6)
        if entity.concepts:
            result["meta"] = {"concepts": list(entity.concepts)}
        if project.complete and entity.type not in project.from_names:
            losses["spans of a type that the project lacks, which --type_map can rename"] += 1
        results.append(result)
    return results
