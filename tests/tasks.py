"""Tasks as a project of Label Studio exports them, with names other than its template's."""


def task(number, record, *, key="body", labelled=True):
    results = [
        {
            "id": f"r{place}",
            "from_name": "ner",
            "to_name": "doc",
            "type": "labels",
            "value": {"start": e.start, "end": e.end, "text": e.text, "labels": [e.type]},
        }
        for place, e in enumerate(record.entities)
    ]
    annotation = {"id": 100 + number, "completed_by": 1, "was_cancelled": False, "result": results}
    return {
        "id": number,
        "data": {key: record.text},
        "annotations": [annotation] if labelled else [],
        "predictions": [],
        "project": 5,
    }


def names(task, part="predictions"):
    """Returns the `from_name` and `to_name` of each result."""
    return [(result["from_name"], result["to_name"]) for result in task[part][0]["result"]]


def spans(task, part="predictions"):
    """Returns the text and the type of each result."""
    return [(one["value"]["text"], *one["value"]["labels"]) for one in task[part][0]["result"]]
