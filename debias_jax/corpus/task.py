"""The task of Label Studio that a record was read from."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple


class Task(NamedTuple):
    """A task as a full export has it. Its text is `fields["data"][key]`."""

    fields: Mapping[str, Any]
    key: str

    @property
    def annotations(self) -> list[Any]:
        """What people did with the task, even if they cancelled it."""
        return _objects(self.fields.get("annotations", self.fields.get("completions")))


def span_results(task: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    """Yields the results that label a span. It passes over bad ones, which a reader refuses."""
    for part in ("annotations", "completions", "drafts", "predictions"):
        for attempt in _objects(task.get(part)):
            for result in _objects(attempt.get("result")):
                value = result.get("value")
                if isinstance(value, dict) and isinstance(value.get("labels"), list):
                    yield result


def _objects(value: Any) -> list[Any]:
    return [one for one in value if isinstance(one, dict)] if isinstance(value, list) else []
