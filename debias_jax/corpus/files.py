"""Finds input files, knows what they may hold, and writes output files whole or not at all."""

import codecs
import contextlib
import errno
import glob
import os
import re
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

from xopen import xopen

from debias_jax.errors import InputError

STDIN = "-"
STDOUT_NAME = "standard output"
PAGES = (".html", ".htm")
# A full disk, a full quota, and a limit on the size of a file.
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

# The shell has opened these, even where they lead to a file.
_DESCRIPTOR = re.compile(r"-|/dev/std(out|err)|/(dev|proc/self)/fd/\d+")
# The hidden folder of `draft_folder`, and what it holds.
_SCRATCH, _LOCK, _NEW, _OLD = ".export-", "lock", "new", "old"
_COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst")
# What lies beside a corpus without being part of it: notes, checksums, brat's settings, lock files.
_NO_DATA = re.compile(r"(readme|licen[cs]e)(\.\w+)?|.*\.(conf|md5)|~\$.*|thumbs\.db", re.IGNORECASE)
# What PubMed Central packs with an article.
_MEDIA = re.compile(
    r"(?i)\.(jpe?g|gif|png|tiff?|eps|pdf|docx?|xlsx?|pptx?|zip|mp4|mov|avi|mpg|wmv)"
)

# Sizes past which a file is refused. They lie far above real use; the manual lists them.
# Characters in a line, a spreadsheet row, or one document of PubTator, brat or XML.
RECORD_CHARACTERS = 20_000_000
SENTENCE_WORDS = 1_000_000
COLUMNS = 20_000
# Characters in a JSON value that is parsed at once, such as a whole Rasa file.
JSON_CHARACTERS = 200_000_000
YAML_CHARACTERS = 20_000_000
# A row of Parquet or Arrow, and a block of rows that is packed more than `PACKING` times.
ROW_BYTES = 20_000_000
BLOCK_BYTES = 128_000_000
PACKING = 16
# Levels of JSON, YAML or XML, and of spans that lie on one another.
NESTING = 100

# Binary files that have a reader.
PARQUET, ARROW, DOC_BIN = "a Parquet file", "an Arrow file", "a spaCy DocBin"

_SAVE = "Save it as CSV, JSON or plain text."
_UNPACK = "Unpack it, and name the files or their folder."
_EXPORT = "Export its texts as JSON Lines or CSV."
# Binary files that people mistake for text: how each starts, what it is, and what to do with it.
_KINDS = [
    (rb"PAR1\x15", PARQUET, _SAVE),
    (rb"ARROW1\0|\xff\xff\xff\xff..\0\0", ARROW, _SAVE),
    (rb"\x78[\x01\x9c\xda]", DOC_BIN, _EXPORT),
    (rb"PK\x03\x04.*(xl/|spreadsheet)", "a workbook", "Save the sheet as CSV."),
    (rb"PK\x03\x04.*(word/|opendocument\.text)", "a word processor's document", _SAVE),
    (rb"PK\x03\x04.*(\[Content_Types\]|docProps/|_rels/)", "a workbook or Word document", _SAVE),
    (rb"PK\x03\x04", "a ZIP archive", _UNPACK),
    (rb"\xd0\xcf\x11\xe0", "an old Excel or Word file", _SAVE),
    (rb"%PDF-\d", "a PDF", "Extract its text first, as with pdftotext."),
    (rb".{257}ustar(\0|  \0)", "a tar archive", _UNPACK),
    (rb"7z\xbc\xaf|Rar!\x1a", "an archive", _UNPACK),
    (rb"SQLite format 3\0", "an SQLite database", _EXPORT),
    (rb"\x80[\x02-\x05]", "a Python pickle", _EXPORT),
    (rb"\x89PNG|\xff\xd8\xff|GIF8[79]a.{0,20}\0|II\*\0", "an image", "Extract its text first."),
]
_CONTROL = re.compile(rb"[\x01-\x08\x0e-\x19]")


def expand(paths: Iterable[str]) -> list[str]:
    """Returns the files that the paths, globs and folders stand for, each once and in order."""
    return list(dict.fromkeys(file for path in paths for file in _files(os.fspath(path))))


def suffix(path: str) -> str:
    """Returns the file's suffix in lower case, looking past that of a compression."""
    file = Path(path.lower())
    return Path(file.stem).suffix if file.suffix in _COMPRESSIONS else file.suffix


def check_apart(inputs: Iterable[str], output: str, *, later: bool = False) -> None:
    """Raises if the output is one of the inputs or, with `later`, would be once it is written."""
    target = Path(output).expanduser().resolve()
    for path in () if is_stream(output) else inputs:
        place = Path(path).expanduser().resolve()
        found = target.exists() and any(map(target.samefile, set(_files(path)) - {STDIN}))
        if found or (later and (place in target.parents or target.match(str(place)))):
            raise InputError(
                "this would be read as an input too. Write it apart from the inputs.", output
            )


def is_stream(path: str) -> bool:
    """Returns whether an output is a pipe or a device, which cannot be replaced or resumed."""
    target = Path(path).expanduser()
    return bool(_DESCRIPTOR.fullmatch(path)) or (target.exists() and not target.is_file())


def file_stamp(path: str | Path) -> str:
    """Returns what changes when a file is written, or "" if there is no file or nothing in it."""
    file = Path(path).expanduser()
    status = file.stat() if os.path.isfile(file) else None  # noqa: PTH113
    return f"{status.st_size}:{status.st_mtime_ns}" if status and status.st_size else ""


def lack_of_room(message: str) -> int | None:
    """Returns the code in `NO_ROOM` whose wording a message quotes, as those of C++ and Rust do."""
    return next((code for code in NO_ROOM if os.strerror(code) in message), None)


@contextlib.contextmanager
def writing_to(path: object, draft: Path | None = None) -> Iterator[None]:
    """Turns a lack of room into an `OSError` that names the path, in place of its hidden draft."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        code, named = lack_of_room(str(error)), getattr(error, "filename", None)
        if code is None or (named and not (draft and Path(named).is_relative_to(draft))):
            raise
        raise OSError(code, os.strerror(code), str(path)) from error


@contextlib.contextmanager
def draft_file(
    path: str | os.PathLike[str],
    *,
    private: bool = False,
    scratch: Path | None = None,
    remedy: str = "Give another path.",
) -> Iterator[Path]:
    """Gives an empty file to fill with text or bytes, which takes the path's place on success.

    It has the path's suffix, and lies hidden beside its place or in `scratch`, a folder on the same
    disk that no other process writes to. Only its owner can ever read a `private` file. Any other
    keeps the mode of the file that it replaces.
    """
    target, ending = Path(path).expanduser().resolve(), Path(path).suffix.lower()
    draft = target.with_name(f".{secrets.token_hex(6)}.partial{ending}")
    draft = scratch / f"draft{ending}" if scratch else draft
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        replaces = target.exists()
        draft.touch(0o600 if private or replaces else 0o666)
    except OSError as error:
        raise InputError(f"cannot write here: {error.strerror}. {remedy}", path) from None
    try:
        with writing_to(path, draft):
            yield draft
            if private or replaces:
                # Or a power cut could leave neither the old file nor the new.
                with draft.open("rb") as written:
                    os.fsync(written)
        if target.exists() and not private:
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextlib.contextmanager
def draft_folder(target: Path) -> Iterator[Path]:
    """Gives an empty hidden folder, which takes the target's place on success.

    First it removes the drafts that killed processes left beside the target.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    _clear_abandoned(target.parent)
    with (
        tempfile.TemporaryDirectory(prefix=_SCRATCH, dir=target.parent) as scratch,
        writing_to(target, Path(scratch)),
        held(Path(scratch, _LOCK), target),
    ):
        draft = Path(scratch, _NEW)
        draft.mkdir()
        yield draft
        if target.exists():
            shutil.move(target, Path(scratch, _OLD))
        draft.rename(target)


@contextlib.contextmanager
def output_file(path: str | None, scratch: Path | None = None) -> Iterator[TextIO]:
    """Gives a UTF-8 stream: standard output for None or "-", else a file that appears on success.

    A suffix such as `.gz` compresses the file. `scratch` is that of `draft_file`.
    """
    if path is None or path == "-":
        with writing_to(STDOUT_NAME):
            yield sys.stdout
        return
    target = Path(path).expanduser()
    if target.is_dir():
        raise InputError("this is a folder. Name a file to write.", path)
    if is_stream(path):
        with writing_to(path), target.open("a", encoding="utf-8", newline="") as stream:
            yield stream
        return
    with (
        draft_file(path, scratch=scratch) as draft,
        xopen(draft, "wt", encoding="utf-8", newline="", threads=0) as stream,
    ):
        yield stream


@contextlib.contextmanager
def records_file(
    path: str | None, to: str = "jsonl", *, overwrite: bool, scratch: Path | None = None
) -> Iterator[TextIO]:
    """Is `output_file` for records in the format `to`. Only `overwrite` lets them replace any."""

    def check() -> None:
        if overwrite or not path or is_stream(path) or not file_stamp(path):
            return
        if to != "html" or not _is_page(path):
            raise InputError(
                "this file exists. Give another --output, or --overwrite to replace it.", path
            )

    check()
    with output_file(path, scratch) as stream:
        yield stream
        # A file may have been put there while a long job ran.
        check()


@contextlib.contextmanager
def held(lock: Path, guarded: Path) -> Iterator[None]:
    """Holds a lock file, or says that another process is writing `guarded`."""
    import filelock

    try:
        taken = filelock.FileLock(lock, blocking=False).acquire()
    except filelock.Timeout:
        raise InputError(
            "another process is already writing here. Wait for it, or give another path.", guarded
        ) from None
    with taken:
        yield


def binary_kind(start: bytes) -> tuple[str, str] | None:
    """Returns what a file that starts with these bytes is, and a remedy; or None for text."""
    for pattern, kind, remedy in _KINDS:
        if re.match(pattern, start, re.DOTALL):
            return kind, remedy
    # Text in UTF-16 has such bytes too. Text in any other encoding has next to none.
    wide = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE))
    if not (wide or start.isascii()) and len(_CONTROL.findall(start)) > 3 + len(start) / 30:
        return "of an unknown kind", "Give a text file, such as CSV or JSON."
    return None


def too_deep(value: Any) -> bool:
    """Whether lists and objects lie inside one another past the limit."""
    level = [value] if isinstance(value, list | dict) else []
    for _ in range(NESTING):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, list | dict)
        ]
        if not level:
            return False
    return True


def nested_too_deep(kind: str, where: str) -> InputError:
    """Returns the error for JSON, YAML or XML that is past `NESTING`."""
    return InputError(f"the {kind} is nested over {NESTING} deep. Flatten it.", where)


def _files(path: str) -> list[str]:
    if path == STDIN:
        return [path]
    # A shell leaves the tilde alone in --flag=~/file.
    path = os.path.expanduser(path)  # noqa: PTH111
    matches = [path] if os.path.lexists(path) else sorted(glob.glob(path, recursive=True))  # noqa: PTH207
    if not matches:
        raise InputError("there is no such file. Check the path.", path)
    files = [
        file for match in matches for file in (_inside(match) if Path(match).is_dir() else [match])
    ]
    if not files:
        raise InputError("the folder holds no file to read. Check the path.", path)
    return files


def _inside(folder: str) -> list[str]:
    found = sorted(Path(folder).rglob("*"))
    articles = {file.parent for file in found if ".nxml" in file.name}
    return [
        str(file)
        for file in found
        if file.is_file()
        and not (file.parent in articles and _MEDIA.fullmatch(file.suffix))
        and not _NO_DATA.fullmatch(file.name)
        and not any(part.startswith(".") for part in file.relative_to(folder).parts)
    ]


def _clear_abandoned(folder: Path) -> None:
    """A live process holds its lock before it has a draft."""
    for scratch in folder.glob(_SCRATCH + "?" * 8):
        with contextlib.suppress(InputError, OSError):
            found = {path.name for path in scratch.iterdir()} - {_LOCK}
            if found and found <= {_NEW, _OLD}:
                with held(scratch / _LOCK, scratch):
                    shutil.rmtree(scratch)


def _is_page(path: str) -> bool:
    with Path(path).expanduser().open("rb") as file:
        return suffix(path) in PAGES or file.read(14).lower() == b"<!doctype html"
