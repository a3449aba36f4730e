"""A report, as tables for people, and the file that it is written to."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TextIO

from xopen import xopen

from debias_jax.corpus.files import file_stamp, is_stream, output_file
from debias_jax.errors import InputError
from debias_jax.evaluation import Report
from debias_jax.evaluation.alignment import listed
from debias_jax.evaluation.scores import Counts
from debias_jax.evaluation.tables import Table, percent, render, visible

SCORES = {"precision": "Precision", "recall": "Recall", "f1": "F1"}
_COUNTS = {"support": "Gold", "predicted": "Predicted", "correct": "Correct"}
_CONVENTIONS = {"lenient": "lenient (conlleval)", "strict": "strict (seqeval)"}
_PARTITIONS = {
    "mem": "The text was an entity in training",
    "unseen": "It was not",
    "syn": "Unseen text for a concept in training",
    "con": "Unseen text for a new concept",
    "unseen_listed": "Unseen, and in the dictionary",
    "unseen_unlisted": "Unseen, and not in the dictionary",
    "inner": "The mention lies inside a longer one",
}
_ERRORS = {
    "missed": "No prediction touches the gold mention",
    "spurious": "The prediction touches no gold mention",
    "wrong_type": "The right span, with another type",
    "wrong_boundary": "A prediction overlaps, with other ends",
}
_REWRITES = {
    "unseen": "Unseen names",
    "regions": "People from other regions",
    "lower_case": "Lower case",
    "no_context": "Mentions alone",
}
_HIT_FAULTS = {
    "no_entity": "on no entity",
    "wrong_boundary": "with a wrong boundary",
    "wrong_type": "with a wrong type",
}
# How a file that may be replaced starts. Records come in too many forms to be listed instead.
_REPLACEABLE = re.compile(
    rb"""Records:\ [\d,]+\.\ Convention: | \{\s*"convention":\s*"(lenient|strict)"  # evaluate
    | Sizes\r?\n\ +train\b | \{\s*"splits":\s*\{\s*"train":\s*\{\s*"documents"  # inspect
    | (sub)?word[,\t]O([,\t]"?B-|\r?\n[^\n]*[,\t]-?\d)  # a bias table
    | (?i:<!doctype\ html|<html)
    | [^\n\t"]{0,60}\s*\Z  # a few words that keep the file's place""",
    re.VERBOSE,
)


@contextlib.contextmanager
def report_file(path: str | None) -> Iterator[TextIO]:
    """Is `output_file` for a report or a page, which replaces nothing but another of those."""

    def check() -> None:
        if not path or is_stream(path) or not file_stamp(path):
            return
        file = Path(path).expanduser()
        # Each decompressor has errors of its own.
        with contextlib.suppress(Exception), xopen(file, "rb", threads=0) as old:
            if _REPLACEABLE.match(old.read(1000)):
                return
        raise InputError(
            "this file holds something other than a report or a page, which would be lost. "
            "Name another file, or delete this one.",
            path,
        )

    check()
    with output_file(path) as stream:
        yield stream
        # A file may have been put there while the model ran.
        check()


def label(key: str) -> str:
    """Returns one of our own keys as people read it."""
    return key.replace("_", " ").capitalize()


def headline(report: Report) -> str:
    """Says what was scored, and by which rules."""
    rules = f"Records: {report['records']:,}. Convention: {_CONVENTIONS[report['convention']]}."
    if "decoding" in report:
        theirs = report.get("baseline", {}).get("decoding", report["decoding"])
        other = f", and {theirs} for the baseline" * (theirs != report["decoding"])
        rules += f" Decoding: {report['decoding']}{other}."
    rules += " The dictionary tags alone." * _is_list(report)
    rules += " Documents are made consistent." * report.get("consistent", False)
    if "min_score" in report:
        rules += f" Entities that score below {report['min_score']:g} are left out."
    rules += " Boundaries alone are scored." * report["boundaries_only"]
    if "trained_on" in report:
        return f"{rules} Texts trained on: {percent(report['trained_on']['share'])}%."
    return rules if _is_list(report) else f"{rules} Texts trained on: unknown without --train."


def caveats(report: Report) -> list[str]:
    """Returns what a reader must know before trusting the scores."""
    found = report.get("overlaps", {})
    lost = [
        f"{count:,} {side} span{'s' * (count > 1)}"
        for side in ("gold", "predicted")
        if (count := found.get(f"{side}_left_out"))
    ]
    notes = []
    if lost:
        notes.append(
            f"These scores leave out {' and '.join(lost)}, since only the longest of overlapping "
            f"spans counts. {found['remedy']}"
        )
    if partly := report.get("partly_labelled"):
        gaps = [
            f"{visible(row['source']) or 'the gold'} is not labelled for {listed(types)}"
            for row in partly["sources"]
            if (types := row["unlabelled_types"])
        ]
        notes.append(
            f"These scores leave out {partly['predicted_left_out']:,} predictions, since "
            f"{'; '.join(gaps)}. If those types are truly absent, give --labelled_types=all."
        )
    if lacking := report.get("types_lacking"):
        missed = sum(report["types"][name]["support"] for name in lacking)
        all_of = report["overall"]
        rest = Counts(all_of["support"] - missed, all_of["predicted"], all_of["correct"])
        notes.append(
            f"The {'dictionary' if _is_list(report) else 'model'} lacks {listed(set(lacking))}, so "
            f"{missed:,} of the {all_of['support']:,} gold mentions cannot be found. On the other "
            f"types F1 is {percent(rest.f1)}. --type_map=TYPE=O leaves a type out of every score."
        )
    for name, section in {"model": report, "baseline": report.get("baseline", {})}.items():
        if (seen := section.get("trained_on")) and (seen["texts"] or seen["partly"]):
            partly = f", and on some sentences of {seen['partly']:,} more" * bool(seen["partly"])
            notes.append(
                f"The {name} was trained on {seen['texts']:,} of the {seen['total']:,} texts "
                f"({percent(seen['share'])}%){partly}. Its scores on those say little of new text."
            )
    return notes


def as_text(report: Report) -> str:
    """Returns what `evaluate` prints without `--json`."""
    parts = ["\n".join([headline(report), *caveats(report), ""]), render(tables(report).values())]
    if "seqeval_report" in report:
        parts.append(seqeval_text(report))
    return "\n".join(parts)


def seqeval_text(report: Report) -> str:
    """Returns seqeval's table, safe to print."""
    return "\n".join(map(visible, report["seqeval_report"].split("\n")))


def tables(report: Report) -> dict[str, Table]:
    """Returns a table for each section that the report has."""
    makers = {
        "overall": _overall,
        "intents": _intents,
        "partitions": _partitions,
        "intervals": _intervals,
        "baseline": _baseline,
        "settings": _settings,
        "stress": _stress,
        "linking": _linking,
        "personal": _personal,
        "types": _types,
        "by_intent": _by_intent,
        "lengths": _lengths,
        "errors": _errors,
    }
    shown = {name for name in report if report[name]}
    if "settings" in report.get("baseline", {}):
        shown.add("settings")
    if "intents" in shown:
        shown.add("by_intent")
    return {name: make(report) for name, make in makers.items() if name in shown}


def _is_list(report: Report) -> bool:
    """Whether a dictionary tagged alone: it says if it is consistent, but decodes nothing."""
    return "consistent" in report and "decoding" not in report


def _counts(title: str, first: str, groups: Mapping[str, Any]) -> Table:
    rows = [
        [name, *(percent(group[key]) for key in SCORES), *(f"{group[key]:,}" for key in _COUNTS)]
        for name, group in groups.items()
    ]
    return Table(title, [first, *SCORES.values(), *_COUNTS.values()], rows)


def _rate(group: Mapping[str, Any], score: str, *counts: str) -> list[str]:
    """Returns the cells of a score, which is a dash where there is no gold, and of its counts."""
    return [percent(group[score]) if group["support"] else "-", *(f"{group[n]:,}" for n in counts)]


def _overall(report: Report) -> Table:
    groups = {"All mentions": report["overall"], "Surface forms": report["surface"]}
    if "linking" in report:
        groups["Linked, end to end"] = report["linking"]["end_to_end"]
    return _counts("Overall (%)", "Counted", groups)


def _types(report: Report) -> Table:
    return _counts("By type (%)", "Type", report["types"])


def _intents(report: Report) -> Table:
    row = ["All", *_rate(report["intents"], "accuracy", "support", "correct")]
    return Table("Intents (%)", ["Utterances", "Accuracy", "Gold", "Correct"], [row])


def _by_intent(report: Report) -> Table:
    return _counts("By intent (%)", "Intent", report["intents"]["by_intent"])


def _lengths(report: Report) -> Table:
    used = {name: n for name, n in report["lengths"].items() if n["support"] or n["predicted"]}
    return _counts("By length (%)", "Words", used)


def _partitions(report: Report) -> Table:
    rows = [
        [label(name), *_rate(group, "recall", "support", "correct"), _PARTITIONS[name]]
        for name, group in report["partitions"].items()
    ]
    header = ["Partition", "Recall", "Gold", "Correct", "Meaning"]
    return Table("By partition (%)", header, rows, text_columns=(0, 4))


def _resampled(report: Report, section: str) -> Iterator[tuple[str, float, Any]]:
    """Yields the name and value of each score that the section covers, and its entry there."""
    for key, entry in report[section].get("overall", {}).items():
        yield SCORES[key], report["overall"][key], entry
    for name, entry in report[section].get("partitions", {}).items():
        if report["partitions"][name]["support"]:
            yield f"{label(name)} recall", report["partitions"][name]["recall"], entry["recall"]
    if "intents" in report[section]:
        entry = report[section]["intents"]["accuracy"]
        yield "Intent accuracy", report["intents"]["accuracy"], entry


def _intervals(report: Report) -> Table:
    how = report["intervals"]
    rows = [
        [name, *map(percent, [score, *interval])]
        for name, score, interval in _resampled(report, "intervals")
    ]
    return Table(
        f"{how['confidence']:.0%} intervals (%)",
        ["Score", "Value", "Low", "High"],
        rows,
        f"From {how['resamples']:,} bootstrap resamples of the {how['unit']}s, seed {how['seed']}.",
    )


def _baseline(report: Report) -> Table:
    rows = []
    for name, score, entry in _resampled(report, "baseline"):
        row = [name, percent(score), percent(entry["score"]), f"{100 * entry['difference']:+.2f}"]
        if "interval" in entry:
            low, high = entry["interval"]
            row += [f"{100 * low:+.2f} to {100 * high:+.2f}", f"{entry['p_value']:.3g}"]
        rows.append(row + ["-"] * (6 - len(row)))
    header = ["Score", "System", "Baseline", "Difference", "Interval", "p"]
    note = "p is two-sided, from a paired permutation test." * ("intervals" in report)
    return Table("Against the baseline (%)", header, rows, note)


def _settings(report: Report) -> Table:
    rows = [[n, v["system"], v["baseline"]] for n, v in report["baseline"]["settings"].items()]
    note = "" if rows else "None: the two models were trained with the same settings."
    header = ["Setting", "System", "Baseline"]
    return Table("Training settings that differ", header, rows, note, text_columns=(0, 1, 2))


def _stress(report: Report) -> Table:
    original = report["overall"] | {"difference": 0, "changed": 0}
    header = ["Test set", *SCORES.values(), "F1 change", "Mentions changed"]
    if "baseline" in report:
        original["baseline_f1"] = report["baseline"]["overall"]["f1"]["score"]
        header.append("Baseline F1")
    entries = {"As it is": original} | {_REWRITES[k]: v for k, v in report["stress"].items()}
    rows = []
    for name, entry in entries.items():
        row = [name, *"----", "0", "-"]
        if "f1" in entry:
            row[1:4] = (percent(entry[key]) for key in SCORES)
            row[4:6] = f"{100 * entry['difference']:+.2f}", f"{entry['changed']:,}"
            row[6] = percent(entry.get("baseline_f1", 0))
        rows.append(row[: len(header)])
    note = "The loss on unseen names is memory, and in part new names that fit their place badly."
    if any("f1" not in entry for entry in entries.values()):
        note += " A dash marks a rewrite that found nothing to change."
    if "unseen" not in report.get("partitions", {}):
        note += " Without --train, only people, places and organisations get unseen names."
    return Table("Under stress (%)", header, rows, note)


def _linking(report: Report) -> Table:
    found = report["linking"]
    groups = [("All", found), *found["types"].items()]
    groups += [(label(name), group) for name, group in found.get("partitions", {}).items()]
    rows = [[name, *_rate(one, "accuracy", "support", "linked", "correct")] for name, one in groups]
    header = ["Mentions", "Accuracy", "Gold", "Linked", "Correct"]
    note = "The gold mentions that have an id are linked, and any shared id is correct."
    return Table("Linking (%)", header, rows, note)


def _personal(report: Report) -> Table:
    found = report["personal"]
    lines = {
        "Mentions left unmasked": (found["unmasked"], found["mentions"]),
        "Wrong hits": (found["wrong_hits"], found["hits"]),
    }
    for fault, count in found["wrong_hit_kinds"].items():
        lines[f"Hits {_HIT_FAULTS[fault]}"] = count, found["hits"]
    rows = [
        [name, percent(part / whole) if whole else "-", f"{part:,}", f"{whole:,}"]
        for name, (part, whole) in lines.items()
    ]
    note = f"Personal types: {', '.join(found['types']) or 'none'}."
    return Table("Personal database (%)", ["Measure", "Share", "Count", "Of"], rows, note)


def _errors(report: Report) -> Table:
    rows = [[label(kind), f"{n:,}", _ERRORS[kind]] for kind, n in report["errors"].items()]
    nested = "inner" in report.get("partitions", {})
    note = "Entities that match exactly are set aside first." * nested
    return Table("Errors", ["Kind", "Count", "Meaning"], rows, note, text_columns=(0, 2))
