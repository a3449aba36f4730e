"""Spells out what earlier releases left unsaid in a manifest, a stopped run or a sweep's folder.

No other module knows what those releases did by default. The values here are theirs, and never
follow today's.
"""

from collections.abc import Callable, Mapping
from typing import Any

Flags = Mapping[str, Any]

# Stored settings may name these, which are flags no longer.
REMOVED = ("defaults_of", "hold_out")
# What runs did before these flags existed.
BEFORE_THE_FLAG = {
    "decoding": "viterbi",
    "consistent": False,
    "bias_form": "equations",
    "intents": False,
    "early_exit": False,
    "learn_names": False,
    "labelled_types": "all",
}
# The defaults up to run format 3, which inherited nothing and chose nothing by the device.
_BEFORE_FORMAT_4 = {
    "encoder": "google-bert/bert-base-cased",
    "head": "linear",
    "lstm_size": 256,
    "intents": False,
    "regime": "plain",
    "dictionary": "none",
    "max_length": 128,
    "bias_smoothing": 0.0,
    "overlaps": "longest",
    "split_names": False,
    "labelled_types": "all",
}


def manifest_fields(content: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a manifest's fields. Before format 3, `crf` and `lstm_size` stood for the head."""
    fields = dict(content)
    if "head" not in fields:
        crf, size = fields.pop("crf", False), fields.pop("lstm_size", 0)
        fields["head"] = "bilstm_crf" if size else "crf" if crf else "linear"
        fields["head_settings"] = {"lstm_size": size} if size else {}
    return fields


def settings_of_run(stored: Flags, *, cpu: bool) -> dict[str, Any]:
    """Returns a manifest's `config` whole. Formats 1 and 2 left the precision at `auto`."""
    chosen = {"precision": "fp32" if cpu else "bf16"} if stored["precision"] == "auto" else {}
    return {**BEFORE_THE_FLAG, **stored, **chosen}


def defaults_of_run(version: int, stored: Flags, given: Flags) -> dict[str, Any]:
    """Returns the defaults that the given flags met when a run with these settings began."""
    defaults = {name: value for name, value in BEFORE_THE_FLAG.items() if name not in stored}
    if version < 4:
        defaults |= applicable(_BEFORE_FORMAT_4, given)
        defaults["head_learning_rate"] = stored["head_learning_rate"]
        if stored["epochs"] or stored["max_steps"] >= 300:
            # This followed from the number of windows, which a later release may cut otherwise.
            defaults["max_steps"] = stored["max_steps"]
    return defaults


def defaults_of_sweep(outline: Flags | None) -> dict[str, Any]:
    """Returns the defaults of the runs in a sweep's folder, which is new if it has no outline."""
    if outline is None:
        # Exits suit only some systems, and would blur a comparison with the others.
        return dict.fromkeys([*_BEFORE_FORMAT_4, "consistent", "learn_names"]) | {
            "early_exit": False
        }
    recorded = dict(outline.get("defaults", {"decoding": "viterbi"}))
    # What a folder does not record is as it was before there was a choice.
    before: dict[str, Any] = {"consistent": False, "early_exit": False, "learn_names": False}
    before |= {} if "encoder" in recorded else {"defaults_of": 2}
    return _BEFORE_FORMAT_4 | before | recorded


def applicable(defaults: Flags, flags: Flags) -> dict[str, Any]:
    """Returns the defaults that are set, without those that a run with these flags never had."""
    exempt = dict.fromkeys(REMOVED, True) | {
        "bias_smoothing": str(flags.get("bias")).lower() != "frequency",
        "overlaps": str(flags.get("head")).lower() == "span",
    }
    return {k: value for k, value in defaults.items() if value is not None and not exempt.get(k)}


def flags_of_sweep(
    defaults: Flags, flags: Flags, hidden: Callable[[], int], *, cpu: bool
) -> dict[str, Any]:
    """Returns what a folder that began with run format 2 gives a run, by its encoder and device.

    Args:
        hidden: Returns the encoder's width.
    """
    if defaults.get("defaults_of") != 2:
        return {}
    spelt: dict[str, Any] = {"precision": "fp32"} if cpu and flags["precision"] == "auto" else {}
    if _had_one_rate(flags):
        rate = flags["learning_rate"]
        spelt["head_learning_rate"] = _learning_rate(hidden()) if rate is None else rate
    return spelt


def changed_flags(run: Flags, flags: Flags, defaults: Flags) -> dict[str, tuple[Any, Any]]:
    """Returns the old and new value of each flag in which a job differs from its stored scores.

    A flag that only spells out what the run had anyway is no change.
    """
    old, new = ({**applicable(defaults, own), **own} for own in (run["settings"], flags))
    same = {*REMOVED}
    if old.get("defaults_of", defaults.get("defaults_of")) == 2:
        had = {**old, **run.get("config", {})}
        if "head_learning_rate" not in old:
            if new.get("head_learning_rate") in _head_rates(old, had.get("learning_rate")):
                same.add("head_learning_rate")
            elif _had_one_rate(old) and defaults.get("defaults_of") != 2:
                # The folder would not give the job this rate.
                old["head_learning_rate"] = had["head_learning_rate"]
        # The earliest scores do not record their device, on which the precision depended.
        if new.get("precision") == "fp32" and had.get("precision", "auto") in ("auto", "fp32"):
            same.add("precision")
    pairs = {name: (old.get(name, "unset"), new.get(name, "unset")) for name in old | new}
    return {name: pair for name, pair in pairs.items() if pair[0] != pair[1] and name not in same}


def _head_rates(flags: Flags, rate: float | None) -> set[float]:
    """Returns those that a run of format 2 may have had. The earliest scores record no `rate`."""
    rates = {_learning_rate(hidden) for hidden in range(64, 2049, 64)} if rate is None else {rate}
    return rates if _had_one_rate(flags) else {max(rate, 2e-3) for rate in rates}


def _had_one_rate(flags: Flags) -> bool:
    """Up to run format 2, a bare linear head learnt at the encoder's rate."""
    bare = not (flags.get("freeze_encoder") or flags.get("intents"))
    return (
        bare and flags.get("head") in (None, "linear") and flags.get("head_learning_rate") is None
    )


def _learning_rate(hidden: int) -> float:
    return min(5e-5 * (768 / hidden) ** 2, 5e-4)
