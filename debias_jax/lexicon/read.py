"""Reads lists of names, whatever their format. No message here quotes a name.

Tables and vCards have modules of their own. JSON is a saved personal database, which is
`{"version": 3, "entries": [...]}`, a bare list of such entries, or one entry a line. An entry
may also be one of spaCy's `{"label": ..., "pattern": ...}`.
"""

import collections
import contextlib
import dataclasses
import json
import logging
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import regex

from debias_jax.config.reading import ReadOptions
from debias_jax.corpus import files
from debias_jax.corpus.source import Source
from debias_jax.corpus.table import column_key
from debias_jax.corpus.tags import DROPPED, parse_type_map
from debias_jax.errors import InputError
from debias_jax.lexicon.contacts import Contact, Row, Stray, with_parts
from debias_jax.lexicon.english import is_family_word, is_given_name, is_ordinary, is_person
from debias_jax.lexicon.entry import Entry, PathLike, Pattern, digest
from debias_jax.lexicon.normalise import fold, folded_words, key_of
from debias_jax.lexicon.tables import NOBODY, read_sheet, refuse_pattern, role_of_key, split_aliases

logger = logging.getLogger(__name__)

# Version 2 of a saved database added an entry's fields and mark, and 3 its parts and guesses.
SAVED_VERSION = 3
_OWN_KEYS = ("name", "type", "aliases", "id", "fields", "mark")
_OWN_NAMES = ("name", "given", "middle", "family", "said")
_TOO_DEEP = f"the JSON is nested over {files.NESTING} levels deep. Give a flat list of entries."
# Where spaCy's tokens had no space between them: "non-Hodgkin's", "C++".
_SPLIT_OFF = re.compile(r" (?=[^\w(\[&])|(?<=[-/(\[]) ")
_VCARD = re.compile(r"\s*BEGIN\s*:\s*VCARD", re.IGNORECASE)
_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*[{\["\]])')

_NAME_WORD = re.compile(
    fold("name|^nom|nom$|nome|nombre|apellido|naam|navn|namn|nimi|név$|имя|名|이름|اسم")
)
# What else address books hold, often with a capital letter or with "name" in its header.
_SOMETHING_ELSE = re.compile(
    fold(
        "type|label|title|note|comment|group|categor|kategor|address|adress|street|city|town|state"
        "|region|country|county|location|depart|compan|organi[sz]|office|job|occupation|profession"
        "|gender|language|priorit|sensitiv|privat|status|initial|hobby|user|screen|filename|domain"
        "|strasse|^ort|stadt|^land|abteilung|position|geschlecht|vertraulich|notiz|ville|^rue|pays"
        "|ciudad|calle|pais|provinc|cargo|citta|cidade|plaats|^(?:team|role|tags?|colou?r|room|floor"
        "|building|source|subject|account|photo|web|url|birth|anniv|date|time|zone|favou?rite|starred"
        "|server|service|director|billing|mileage|event|connected|class|level|school|employer)"
    )
)
_LIKE_A_NAME = regex.compile(r"\p{L}[\p{L}\p{M}'’.-]+(?: [\p{L}\p{M}'’.-]+){0,4}")
# Words for people, and for things whose names may look like people's.
_SOMEBODY = regex.compile(
    r"\b(?:by|with|whom|who|contact|handle|person|people|kin|kid|children|guardian|mom|mum|dad|son"
    r"|\w*(?:mother|father|parent|child|friend|mate|sitter)|wife|husband|spouse|partner|daughter"
    r"|brother|sister|sibling|aunt|uncle|cousin|relative|neighbou?r|colleague|buddy|boss|manager"
    r"|assistant|lead|owner|host|guest|doctor|dentist|nurse|coach|agent|rep|nanny|secretary"
    r"|teacher|mentor|supervisor|carer|sponsor|driver|trainer|tutor|lawyer|landlord)s?$"
)
_A_THING = regex.compile(
    r"\b(?:in|at|on|from|where|born|based|home|place|area|site|venue|branch|car|vehicle|make|model"
    r"|brand|product|project|plan|food|drink|diet|sport|music|band|club|shop|store|bank|hotel)s?$"
)
_NO_NAME = regex.compile(r"(?i)e-?mail|phone|mobile|call|text|sms|whatsapp|any|either")
_BETWEEN_NAMES = re.compile(r":::|[|;,/&()\"\r\n]| and | or ")


def read_lists(
    paths: PathLike | Sequence[PathLike],
    type_map: Mapping[str, str],
    encoding: str,
    prefix: str = "db",
    read: Callable[[Source], Iterable[Row] | None] | None = None,
) -> Iterator[tuple[str, Entry]]:
    """Yields each entry, under its mapped type, and where it stands.

    Args:
        prefix: What the caller's flags for a list start with.
        read: Reads one file, in place of `read_list`. It gives None if it took the file whole.
    """
    if isinstance(paths, str | os.PathLike):
        paths = [paths]
    for path in files.expand(os.fspath(one) for one in paths):
        with _own_flag(prefix, "encoding"), Source(path, ReadOptions(encoding=encoding)) as source:
            rows = (read or read_list)(source)
            empty = rows is not None
            for where, entry, _, _, _ in rows or ():
                if entry is None:
                    source.note("entries left out because they have no name", where)
                elif (type := type_map.get(entry.type, entry.type)) != DROPPED:
                    empty = False
                    same = type == entry.type
                    yield where, entry if same else dataclasses.replace(entry, type=type)
        if empty:
            logger.warning("%s: it lists no name, so it has no effect.", path)


def parse_list_type_map(items: Sequence[str], prefix: str = "db") -> dict[str, str]:
    """Turns the items of a flag such as `--db_type_map` into a mapping."""
    with _own_flag(prefix, "type_map"):
        return parse_type_map(items)


def read_list(
    source: Source, type: str = "", *, terms: bool = False, personal: bool = False
) -> Iterator[Row]:
    """Reads one file. The arguments are those of `read_sheet`."""
    if _JSON.match(source.head):
        values = _json_entries(source.whole(files.JSON_CHARACTERS), source.name)
        return (row for value in values for row in _json_rows(*value, type, terms))
    if _VCARD.match(source.head):
        from debias_jax.lexicon.vcard import read_vcards  # vobject is slow to import.

        return read_vcards(source)
    return read_sheet(source, type, terms=terms, personal=personal)


def read_personal(source: Source, fields: Sequence[str]) -> Iterator[Row]:
    """Reads names that must be masked, with the fields asked for, and marks their namesakes."""
    emptied = re.search(r'"entries"\s*:\s*\[\s*\]', source.head)
    rows = list(read_list(source, personal=True))
    rows += _unlisted(rows, fields)
    keys = {field: column_key(field) for field in fields}
    bearers = collections.Counter((e.name, e.type) for _, e, *_ in rows if e and e.id is None)
    for where, entry, details, *_ in rows:
        if entry and keys:
            kept = {field: details[key] for field, key in keys.items() if key in details}
            entry = dataclasses.replace(entry, fields=kept or None)
        if entry and entry.id is None and not entry.mark and bearers[entry.name, entry.type] > 1:
            # By content, so that an id follows its contact when the file is sorted anew.
            mark = digest(json.dumps([sorted(entry.aliases), details], sort_keys=True))
            entry = dataclasses.replace(entry, mark=mark)
        # A person has parts whatever the type is then renamed to.
        yield Row(where, entry and with_parts(entry))
    if not (emptied or any(row.entry for row in rows)):
        raise InputError(
            "it lists no name, so nothing would be masked. Export the list again, or leave it out.",
            source.name,
        )


@contextlib.contextmanager
def _own_flag(prefix: str, name: str) -> Iterator[None]:
    """The corpus readers name their own flag in a remedy. A list's has a prefix."""
    try:
        yield
    except InputError as error:
        raise InputError(str(error).replace(f"--{name}", f"--{prefix}_{name}")) from None


def _json_entries(text: str, path: str) -> Iterator[tuple[Any, str, int]]:
    """Yields each entry with its place, and the version of its file."""
    for line, value in _json_values(text, path):
        version = 1
        if isinstance(value, dict) and "entries" in value:
            if (version := value.get("version", 1)) not in range(1, SAVED_VERSION + 1):
                raise InputError(
                    "its format version is not 1, 2 or 3. Upgrade debias-jax to read it.", path
                )
            value = value["entries"]
        if isinstance(value, list):
            for index, fields in enumerate(value, 1):
                yield fields, f"{path}: entry {index}", version
        else:
            yield value, f"{path}:{line}", version


def _json_values(text: str, path: str) -> Iterator[tuple[int, Any]]:
    decoder, line, start = json.JSONDecoder(), 1, 0
    while (end := json.decoder.WHITESPACE.match(text, start).end()) < len(text):  # type: ignore[attr-defined]
        line += text.count("\n", start, end)
        try:
            value, start = decoder.raw_decode(text, end)
        except json.JSONDecodeError as error:
            raise InputError(
                f"this is not valid JSON ({error.msg}). Mend it.", f"{path}:{error.lineno}"
            ) from None
        except RecursionError:
            raise InputError(_TOO_DEEP, f"{path}:{line}") from None
        except ValueError:
            raise InputError("a number has too many digits. Quote it.", f"{path}:{line}") from None
        if files.too_deep(value):
            raise InputError(_TOO_DEEP, f"{path}:{line}")
        yield line, value
        line += text.count("\n", end, start)


def _json_rows(value: Any, where: str, version: int, type: str, terms: bool) -> Iterator[Row]:
    fields = {key.lower(): item for key, item in value.items()} if isinstance(value, dict) else {}
    pattern, id = fields.get("pattern"), None if fields.get("id") == "" else fields.get("id")
    if pattern is not None and "label" in fields and fields.keys().isdisjoint(("name", "type")):
        name = pattern if isinstance(pattern, str) else _plain_words(pattern, where)
        yield Row(where, Entry.checked(name, fields["label"] or type, (), id, where))
        return
    if fields.get("name") or ("name" in fields and not pattern):
        row = _json_row(fields, where, version, type)
        yield _with_other_keys(row, value, fields, terms=terms) if row.details else row
    elif not pattern:
        raise InputError('this is no entry. Write each as {"name": "...", "type": "PER"}.', where)
    if pattern and terms:
        yield Row(where, Pattern.of(pattern, fields.get("type") or type, id, where))
    elif pattern:
        refuse_pattern(str(pattern), bool(fields.get("name")), where)


def _plain_words(tokens: object, where: str) -> str:
    """Returns the name that a token pattern of spaCy spells."""
    words = []
    for number, token in enumerate(tokens if isinstance(tokens, list) else [tokens], 1):
        [(key, word), *more] = (token if isinstance(token, dict) and token else {"": None}).items()
        if more or key.upper() not in ("LOWER", "ORTH", "TEXT") or not isinstance(word, str):
            raise InputError(
                f"token {number} of the pattern is no plain word. Give each token one LOWER, ORTH "
                'or TEXT with a text, or give a regular expression: {"pattern": ..., "type": ...}.',
                where,
            )
        words.append(word)
    return _SPLIT_OFF.sub("", " ".join(words))


def _json_row(fields: dict[str, Any], where: str, version: int, type: str) -> Row:
    aliases = fields.get("aliases") or ()
    entry = Entry.checked(
        fields["name"], fields.get("type") or type, aliases, fields.get("id"), where
    )
    if isinstance(mark := fields.get("mark"), str):
        entry = dataclasses.replace(entry, mark=mark)
    if isinstance(fields.get("fields"), dict):
        entry = entry.with_fields(fields["fields"], where)
    for key in ("parts", "guesses") if version >= 3 else ():
        if key in fields:
            texts = fields.pop(key)
            if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
                raise InputError(f"the entry's {key} are not texts. Give a list of names.", where)
            entry = dataclasses.replace(entry, **{key: tuple(texts)})  # type: ignore[arg-type]
    details = {key: item for key, item in fields.items() if key not in _OWN_KEYS}
    details |= entry.fields or {}
    return Row(where, entry, {column_key(key): item for key, item in details.items()})


def _with_other_keys(
    row: Row, written: Iterable[str], fields: Mapping[str, Any], *, terms: bool
) -> Row:
    """Reads an entry's further keys as columns of those names are read."""
    assert row.entry
    name, type, aliases = row.entry.name, row.entry.type, list(row.entry.aliases)
    person, own, strays = is_person(type), set(folded_words(name)), []
    for at, key in enumerate(written, 1):
        value = None if key.lower() in _OWN_KEYS else fields.get(key.lower())
        for header, text in _texts(key, value):
            role = role_of_key(header, person=person, terms=terms)
            if not role:
                strays.append(Stray(f"{row.where}: key {at}", header, text, type, person))
            elif role == "aliases" and not NOBODY.fullmatch(text):
                aliases += [text] if isinstance(value, list) else split_aliases(text, terms=terms)
            elif role.startswith(_OWN_NAMES) and not own.issuperset(folded_words(text)):
                aliases.append(text)
    entry = dataclasses.replace(row.entry, aliases=Entry.checked(name, type, aliases).aliases)
    return row._replace(entry=entry, strays=strays)


def _texts(key: str, value: object) -> Iterator[tuple[str, str]]:
    """Yields each text in a value, with the keys that lead to it."""
    if isinstance(value, str) and value.strip():
        yield key, value
    elif isinstance(value, list):
        yield from (found for item in value for found in _texts(key, item))
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from _texts(f"{key[-100:]} {name}", item)


def _unlisted(rows: Sequence[Row], fields: Sequence[str]) -> list[Row]:
    """Returns the people in unknown columns as entries of their own: they may be anybody."""
    columns: dict[str, list[tuple[str, Stray]]] = collections.defaultdict(list)
    for row in rows:
        for stray in row.strays:
            columns[stray.header].append((row.where, stray))
    found: list[Row] = []
    known: set[str] = set()
    for header, strays in columns.items():
        key, spaced = column_key(fold(header)), regex.sub(r"(?<=\p{Ll})(?=\p{Lu}|\d)", " ", header)
        words = [word for word in folded_words(spaced) if not word.isdigit()]
        of_people, of_names = bool(_SOMEBODY.search(" ".join(words))), bool(_NAME_WORD.search(key))
        if _SOMETHING_ELSE.search(key) and not of_people:
            continue
        column = strays[0][1].column
        asked = any(column_key(header).startswith(column_key(field)) for field in fields)
        if of_names and not (asked or all(stray.person for _, stray in strays)):
            raise InputError(
                f"{column} has names, but does not say whose. Call it aliases if they are to be "
                "masked, or else name it in --db_fields."
            )
        names = [
            (where, stray.type, name)
            for where, stray in strays
            for name in map(str.strip, _BETWEEN_NAMES.split(stray.text) if stray.person else ())
            if not (NOBODY.fullmatch(name) or _NO_NAME.fullmatch(name))
            and (of_names or _is_like_a_name(name))
        ]
        if not (of_people or of_names or _are_people(column, words, [n for *_, n in names])):
            continue
        known = known or {key_of(n) for _, e, *_ in rows if e for n in with_parts(e).names}
        count = len(found)
        for where, type, name in names:
            if key_of(name) not in known:
                known.add(key_of(name))
                found.append(Row(where, Contact(full=name).entry(type)))
        if len(found) > count:
            logger.warning(
                "%s seems to hold names, so they are masked as further people. If they are the "
                "rows' own, call it Nickname.",
                column,
            )
    return found


def _is_like_a_name(text: str) -> bool:
    """Says whether a text is a few words, and not merely ordinary ones in lower case."""
    plain = text[:1].islower() and is_ordinary(text) and not is_given_name(text)
    return not plain and bool(_LIKE_A_NAME.fullmatch(text))


def _are_people(column: str, header: Sequence[str], names: Sequence[str]) -> bool:
    """Judges by its cells a column whose header speaks neither of names nor of people."""
    if _A_THING.search(" ".join(header)):
        return False
    cells = list(filter(None, map(folded_words, names)))
    rare = any(is_given_name(words[0]) or not is_ordinary(words[0]) for words in cells)
    if not (rare and header and all(map(is_ordinary, header))):
        # Where nothing says what the column means, any rare word may be a name.
        return rare
    people = sum(is_given_name(words[0]) or _is_a_full_name(words) for words in cells)
    if 3 * people <= len(cells):
        logger.warning("%s is not masked. If it holds people, put Name in its header.", column)
    return 3 * people > len(cells)


def _is_a_full_name(words: Sequence[str]) -> bool:
    family = is_family_word(words[-1]) or not is_ordinary(words[-1])
    return len(words) > 1 and family and not is_ordinary(words[0])
