"""Keeps text from being run as a formula when a spreadsheet opens our file."""

import re

_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def as_text_cell(text: str) -> str:
    """Puts an apostrophe before what would be a formula, or would look like one so guarded."""
    return f"'{text}" if _FORMULA.match(text) else text


def from_text_cell(cell: str) -> str:
    """The inverse of `as_text_cell`."""
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell
