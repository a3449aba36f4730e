"""Writes what `review` found: as JSON Lines, as a page, or as tasks of Label Studio."""

from collections.abc import Iterator, Sequence
from typing import Any, TextIO

from debias_jax.corpus.highlight import Tags, escaped, marked
from debias_jax.corpus.page import page
from debias_jax.corpus.project import Project, task_of
from debias_jax.corpus.record import Entity, Record
from debias_jax.corpus.task_writer import as_task
from debias_jax.corpus.writers import Losses, json_array, json_line, write_pieces
from debias_jax.workflows.labelling.doubts import NO_LABEL, UNSURE, Finding, Verdict

# No type is empty, so this tells a doubted span from an entity.
_DOUBTED = ""


def write_verdicts(
    verdicts: Sequence[Verdict], stream: TextIO, to: str, inputs: Sequence[str], project: Project
) -> None:
    """Writes the verdicts in their order."""
    losses = Losses()
    pieces: Iterator[str]
    if to == "html":
        pieces = page(
            (verdict.record for verdict in verdicts),
            inputs,
            subject="Doubted labels",
            body=lambda row, _, tags: _card(verdicts[row], tags),
        )
    elif to == "label_studio":
        pieces = json_array(
            as_task(one.proposed, project, losses, one.record.entities, 1 - one.doubt)
            for one in verdicts
        )
    else:
        pieces = (json_line(_line(verdict)) + "\n" for verdict in verdicts)
    write_pieces(pieces, stream, to, losses)


def _line(verdict: Verdict) -> dict[str, Any]:
    """The worst finding, and then the record as it is labelled."""
    record, (worst, *others) = verdict.record, [finding.to_json() for finding in verdict.findings]
    rest, task = record.to_json(), task_of(record)
    line: dict[str, Any] = {"id": rest.pop("id")} if record.id is not None else {}
    if task and task.fields.get("id", record.id) != record.id:
        line["task"] = task.fields["id"]
    line |= {"origin": record.origin, **worst, "others": others}
    for name, value in rest.items():
        while name in line:
            name = f"input_{name}"
        line[name] = value
    return line


def _card(verdict: Verdict, tags: Tags) -> str:
    """The text as it is labelled, with the doubted spans underlined, and a line for each."""

    def underlined(entity: Entity, named: bool) -> tuple[str, str]:
        return ("<u>", "</u>") if entity.type == _DOUBTED else tags(entity, named)

    record, spans = verdict.record, {(f.span.start, f.span.end) for f in verdict.findings}
    shown = record.with_entities([*(Entity(*span, _DOUBTED) for span in spans), *record.entities])
    lines = "".join(f"<div>{_remark(finding, tags)}</div>" for finding in verdict.findings)
    return f'<p dir="auto">{marked(shown, underlined)}</p><div class="findings">{lines}</div>'


def _remark(finding: Finding, tags: Tags) -> str:
    def chip(entity: Entity) -> str:
        if entity.type == NO_LABEL:
            return f"<bdi>{escaped(entity.text)}</bdi>"
        whole = Entity(0, len(entity.text), entity.type, score=entity.score)
        return f"<bdi>{marked(Record(entity.text, (whole,)), tags)}</bdi>"

    after = " ".join(map(chip, finding.replacement)) or "<small>no label</small>"
    change = "<small>has no likelier label</small>" if finding.kind == UNSURE else f"→ {after}"
    kind = escaped(finding.kind.replace("_", " "))
    return f"<small>doubt <b>{finding.doubt:.5f}</b>, {kind}</small> {chip(finding.span)} {change}"
