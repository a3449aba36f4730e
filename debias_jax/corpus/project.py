"""The names by which a project of Label Studio knows its text and its labels."""

import dataclasses
from collections.abc import Sequence
from xml.etree.ElementTree import Element

from debias_jax.config.reading import ReadOptions
from debias_jax.corpus.files import expand
from debias_jax.corpus.readers import xml_stream
from debias_jax.corpus.reading import read_labelled
from debias_jax.corpus.record import Record
from debias_jax.corpus.source import Source
from debias_jax.corpus.task import Task, span_results
from debias_jax.errors import InputError


@dataclasses.dataclass
class Project:
    """What is known of a project so far. An empty name is not known.

    Attributes:
        key: The field of a task's data that holds the text.
        to_name: The name of the tag that shows the text.
        from_names: For each type, the name of the `Labels` tag that offers it.
        complete: Whether those are all its types.
    """

    key: str = ""
    to_name: str = ""
    from_names: dict[str, str] = dataclasses.field(default_factory=dict)
    complete: bool = False

    @classmethod
    def given(cls, paths: Sequence[str], to: str) -> "Project":
        """Returns what `--project` says, for output in the format `to`."""
        if not paths:
            return cls()
        if to != "label_studio":
            raise InputError("--project would have no effect. Add --to=label_studio.")
        with Source(expand(paths)[0], ReadOptions()) as source:
            if xml_stream.root_name(source.head) == "View":
                return _configured(*next(xml_stream.elements(source, {"View"})))
        project = cls()
        for record in read_labelled(paths, ReadOptions(overlaps="keep")):
            project.learn(task_of(record))
        if not project.from_names:
            raise InputError(
                "nothing here names a project's labels. Give its labelling configuration, or an "
                "export with a labelled task.",
                ", ".join(paths),
            )
        return project

    def learn(self, task: Task | None) -> None:
        """Takes from the task's results the names that are not yet known."""
        if task is None or self.complete:
            return
        results = [r for r in span_results(task.fields) if isinstance(r.get("from_name"), str)]
        # Of several texts, ours is the one that is named as its field is.
        results = [result for result in results if result.get("to_name") == task.key] or results
        if not self.from_names:
            self.key = task.key
        for result in results:
            self.to_name = self.to_name or str(result.get("to_name") or "")
            for name in result["value"]["labels"]:
                self.from_names.setdefault(str(name), result["from_name"])


def task_of(record: Record) -> Task | None:
    """Returns the task that holds the record's text. JSON Lines keep one as other fields."""
    if record.task and record.task.fields["data"][record.task.key] == record.text:
        return record.task
    data = record.extra.get("data")
    for key, value in data.items() if isinstance(data, dict) else ():
        if value == record.text:
            return Task(({} if record.id is None else {"id": record.id}) | dict(record.extra), key)
    return None


def _configured(view: Element, where: str) -> Project:
    keys = {tag.get("name"): tag.get("value", "") for tag in view.iter("Text")}
    controls = [tag for tag in view.iter("Labels") if tag.get("toName") in keys]
    targets = sorted({tag.get("toName", "") for tag in controls})
    if len(targets) != 1 or not keys[targets[0]].startswith("$"):
        raise InputError(
            f"the configuration has <Labels> on {len(targets)} <Text> tags. It needs them on one, "
            'whose value is a field such as "$text". Give an export in its place.',
            where,
        )
    from_names = {
        label.get("alias") or label.get("value", ""): control.get("name", "")
        for control in reversed(controls)
        for label in control.iter("Label")
    }
    # Labels that come from a task's data are not listed.
    listed = all(control.get("value") is None for control in controls)
    from_names = from_names or {"": controls[0].get("name", "")}
    return Project(keys[targets[0]][1:], targets[0], from_names, listed)
