"""Reads a table of names and types, or a table of exported contacts."""

import collections
import dataclasses
import functools
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from debias_jax.corpus import table
from debias_jax.corpus.source import Source, first_lines
from debias_jax.corpus.table import Header, column_key
from debias_jax.errors import InputError
from debias_jax.lexicon.contacts import (
    CONTACT_TYPE,
    Contact,
    Relation,
    Row,
    Stray,
    said_for,
    ways_to_reach,
    with_relations,
)
from debias_jax.lexicon.english import is_person
from debias_jax.lexicon.entry import Entry, Pattern
from debias_jax.lexicon.lines import NO_TYPE, read_lines
from debias_jax.lexicon.normalise import fold, folded_words

# The headers that count in any table, as `column_key` spells them.
_HEADERS = {
    "name": ("name", "fullname", "displayname"),
    "type": ("type", "entitytype"),
    "id": ("id", "uid"),
    "aliases": ("alias", "aliases", "nickname", "nicknames", "shortname", "maidenname"),
    "given": ("firstname", "givenname"),
    "middle": ("middlename", "additionalname"),
    "family": ("lastname", "familyname", "surname"),
    "company": ("company", "organization", "organizationname", "organization1name"),
}
_ROLES = {header: role for role, headers in _HEADERS.items() for header in headers}
_TERM_ROLES = _ROLES | {"term": "name", "ids": "id", "synonym": "aliases", "synonyms": "aliases"}
_TERM_ROLES["pattern"] = "pattern"


def _key(header: str) -> str:
    return column_key(fold(header))


def _keys(headers: str) -> list[str]:
    return [_key(header.strip()) for header in headers.split(",")]


# "Name" is the family name beside "Vorname", and "Nombre" is the given name beside "Apellidos".
_JUST_NAME = "name, nom, nombre, nome, naam, navn, namn, nimi, név, nama, 名前, 이름, الاسم, नाम"
# The headers that count only among contacts.
_CONTACT_HEADERS = {
    "name": f"""{_JUST_NAME}, contact name, anzeigename, vollständiger name,
        name vorname, nom complet, nom à afficher, nombre completo, nombre mostrado,
        nombre para mostrar, nombre y apellidos, nome completo, nome visualizzato, nome de exibição,
        volledige naam, weergavenaam, imię i nazwisko, ad soyad, фио, полное имя, отображаемое имя,
        姓名, 氏名, 表示名, 显示名称, 성명""",
    "given": """forename, forenames, first names, given names, christian name, fname, first, given,
        vorname, vornamen, prénom, prénoms, nombres, nombre de pila, primer nombre, primeiro nome,
        nome próprio, voornaam, fornavn, förnamn, etunimi, imię, jméno, křestní jméno, keresztnév,
        utónév, prenume, ad, adı, имя, ім'я, όνομα, שם פרטי, الاسم الأول, nama depan, 名, 名字""",
    "middle": """middle, middle names, weitere vornamen, zweiter vorname, deuxième prénom,
        segundo nombre, secondo nome, segundo nome, nome do meio, tweede naam, tussenvoegsel,
        mellomnavn, mellemnavn, mellannamn, drugie imię, отчество, ミドルネーム, 中间名""",
    "family": """surnames, lname, last, family, second name, nachname, familienname, zuname,
        nom de famille, apellido, apellidos, primer apellido, segundo apellido, apellido paterno,
        apellido materno, cognome, sobrenome, apelido, último nome, achternaam, etternavn,
        efternavn, efternamn, sukunimi, nazwisko, příjmení, vezetéknév, nume, soyad, soyadı,
        фамилия, прізвище, επώνυμο, שם משפחה, اسم العائلة, nama belakang, 姓, 姓氏, 苗字, 성""",
    "aliases": """nick, preferred name, known as, other names, birth name, goes by, aka, called,
        also known as, also called, other name, alternative name, alternate name, alt name,
        former name, spoken name, friendly name, pronunciation, spitzname, rufname, kosename,
        geburtsname, surnom, pseudo, nom de jeune fille, apodo, sobrenombre, soprannome, alcunha,
        bijnaam, roepnaam, kallenavn, kaldenavn, smeknamn, lempinimi, pseudonim, přezdívka,
        псевдоним, ニックネーム, 昵称, 暱稱, 별명""",
    "company": """company name, organisation, firma, société, entreprise, empresa, organización,
        compañía, società, azienda, bedrijf, företag, организация, 会社名, 公司, 회사""",
    "titles": "title, prefix, suffix, name prefix, name suffix, anrede, titre",
    "said given": """phonetic first name, phonetic given name, given name yomi, given yomi,
        first name yomi, 名フリガナ, 名よみ""",
    "said middle": "phonetic middle name, additional name yomi",
    "said family": """phonetic last name, phonetic family name, family name yomi, surname yomi,
        last name yomi, 姓フリガナ, 姓よみ""",
    "said name": "phonetic name, yomi name, pronunciation, file as, フリガナ, ふりがな, よみがな",
    # What the contact is to the user.
    "relationship": "relationship, relation",
    # Who the contact's own spouse is, and so on.
    "spouse": "spouse, spouse name",
    "partner": "partner",
    "child": "children",
    "manager": "manager, manager's name",
    "assistant": "assistant, assistant's name",
}
_RELATIVES = ("spouse", "partner", "child", "manager", "assistant")
_CONTACT_ROLES = {key: role for role, keys in _CONTACT_HEADERS.items() for key in _keys(keys)}
_JUST_NAMES = frozenset(_keys(_JUST_NAME))
# A table of terms may have these too, as one of genes has a "family".
_VAGUE = frozenset(_keys("first, last, given, family, ad"))
# Google numbers its pairs of columns: "Relation 1 - Label", "Relation 1 - Value".
_RELATION = re.compile(r"relation(\d+)(?:(value)|type|label)")
_EMAIL = re.compile(fold("email|courriel|correo|почта|メール|邮箱|^(?:mail|epost)[0-9]*$"))
_PHONE = re.compile(
    fold(
        "phone|mobile|telefon|telefoon|cellulare|celular|puhelin|телефон|電話|电话|手机|전화|هاتف"
        "|^(?:tel|mobil|mobiel|movil|handy|portable)[0-9]*$"
    )
)
_DETAIL = re.compile(f"{_EMAIL.pattern}|{_PHONE.pattern}")
# "Phone 1 - Label" and "E-mail Display Name" only describe a value.
_ABOUT_A_DETAIL = re.compile("type|label|name|phonetic|fax")
# Google puts ":::" between the values of one cell.
_BETWEEN_ALIASES = re.compile(r":::|[|;,\r\n]")
_BETWEEN_TERMS = re.compile(r":::|[|;\r\n]")
# What a column such as "Children" may hold in place of a name.
NOBODY = re.compile(r"[\W\d]*|y|n|yes|no|true|false|none|n/a", re.IGNORECASE)
_REMEDY = (
    "Give a table whose columns are headed name and type, or First Name and Last Name, contacts "
    "exported as CSV or vCard, or JSON. If the file is UTF-16, add --encoding=utf-16."
)


def read_sheet(
    source: Source, type: str, *, terms: bool = False, personal: bool = False
) -> Iterator[Row]:
    """Yields each row. `type` is for those that have none.

    Args:
        terms: The list is a dictionary. It needs no header and no types, and its names hold commas.
        personal: No name may be missed, and each row keeps its other cells.
    """
    if not terms:
        header, rows = table.open_table(source, _heads_names, _REMEDY, wary=personal)
    elif found := _terms_header(source):
        header, rows = found, table.list_rows(source, found)
    else:
        return read_lines(source, type)
    keys, roles = list(map(column_key, header.names)), _roles_of(header.names)
    for key, role in _ROLES.items():
        if keys.count(key) > 1 and role != "aliases":
            raise InputError(f"two columns are headed {key}. Rename one.", source.at(header.line))
    contacts = _heads_names(header.names) and (
        "given" in roles or "family" in roles or "type" not in roles
    )
    if terms and not contacts:
        roles = [_TERM_ROLES.get(key, "") for key in keys]
    columns = {role: [at for at, own in enumerate(roles) if own == role] for role in _HEADERS}

    def read(cells: list[str], where: str) -> Row:
        if contacts:
            return _card(roles, cells, type, where)
        return Row(where, _entry(cells, columns, type, where, terms))

    patterns = [] if contacts else [at for at, key in enumerate(keys) if key == "pattern"]
    if patterns and terms:
        return (
            row
            for line, cells in rows
            for row in _with_patterns(read(cells, source.at(line)), cells, patterns, columns, type)
        )
    if personal:
        placed = [(read(cells, source.at(line)), cells) for line, cells in rows]
        for row, cells in placed if patterns else ():
            refuse_pattern(_first(cells, patterns), bool(row.entry), row.where)
        listed = _with_details(placed, header, contacts, source.at(header.line))
    else:
        listed = (read(cells, source.at(line)) for line, cells in rows)
    return with_relations(list(listed)) if contacts else listed


@functools.lru_cache(1 << 10)
def role_of_key(key: str, *, person: bool, terms: bool) -> str:
    """Returns what a JSON key holds, as it would if it headed a column, or "" if not known."""
    if role := _TERM_ROLES.get(column_key(key)):
        return role
    role = "" if _key(key) in _VAGUE else _CONTACT_ROLES.get(_key(key), "")
    if (role == "aliases" and not terms) or (person and role and role not in _RELATIVES):
        return role
    return "detail" if _DETAIL.search(_key(key)) else ""


def split_aliases(cell: str, *, terms: bool) -> list[str]:
    """Parts a cell's names. Terms hold commas, so those part them only if nothing else does."""
    between = _BETWEEN_TERMS if terms and _BETWEEN_TERMS.search(cell) else _BETWEEN_ALIASES
    return list(filter(str.strip, between.split(cell)))


def refuse_pattern(cell: str, named: bool, where: str) -> None:
    """Refuses a pattern outside a dictionary. Beside a name, a plain word only describes it."""
    if cell and (not named or re.search(r"[\\[{]", cell)):
        raise InputError("only a dictionary may hold a pattern. List the names it means.", where)


def _roles_of(names: Sequence[str]) -> list[str]:
    """Returns what each column holds, or "" where that is not known.

    A lone "name" beside only one of the given and family names has the role "other half".
    """
    keys = list(map(_key, names))
    plain = [_ROLES.get(column_key(name), "") for name in names]
    roles = [role or _contact_role(key) for role, key in zip(plain, keys, strict=True)]
    sure = {role for role, key in zip(roles, keys, strict=True) if key not in _VAGUE}
    roles = ["" if k in _VAGUE and r in sure else r for r, k in zip(roles, keys, strict=True)]
    halves = {"given", "family"}.intersection(roles)
    if not (
        halves.intersection(plain)
        or len(halves) == 2
        or (halves & sure and len(sure - {""}) > 1)
        or ("type" not in plain and any(map(_DETAIL.search, keys)))
    ):
        return [role if role == "aliases" else own for role, own in zip(roles, plain, strict=True)]
    return [
        "other half" if len(halves) == 1 and key in _JUST_NAMES else role
        for role, key in zip(roles, keys, strict=True)
    ]


def _heads_names(names: list[str]) -> bool:
    """Says whether a row heads a table of names and types, or of contacts."""
    roles = _roles_of(names)
    if "given" in roles or "family" in roles:
        return True
    return "name" in roles and ("type" in roles or any(map(_DETAIL.search, map(_key, names))))


def _heads_terms(names: list[str]) -> bool:
    roles = [_TERM_ROLES.get(column_key(name)) for name in names]
    return "name" in roles or "pattern" in roles or _heads_names(names)


def _terms_header(source: Source) -> Header | None:
    if (header := table.find_list_header(source.head, _heads_terms)) is None:
        return None
    *above, own = (line for _, line in first_lines(source.head, header.line))
    titled = any(line.strip() and not table.is_comment(line) for line in above)
    # Further down a list of names, "Surname" or "Birth, Term" is one of them.
    known = sum(column_key(name) in _TERM_ROLES for name in header.names)
    return None if titled and known == 1 and (len(header.names) == 1 or ", " in own) else header


def _reach_of(header: str) -> str:
    """Returns "phone" or "email" for a column that holds one, and otherwise ""."""
    key = _key(header)
    if _ABOUT_A_DETAIL.search(key):
        return ""
    if _EMAIL.search(key):
        return "email"
    return "phone" if _PHONE.search(key) or key in ("number", "cell") else ""


def _contact_role(key: str) -> str:
    if match := _RELATION.fullmatch(key):
        return f"{'related' if match[2] else 'label'} {match[1]}"
    return _CONTACT_ROLES.get(key, "")


def _first(cells: list[str], columns: Sequence[int]) -> str:
    """Returns the first of these columns' cells that is not blank, trimmed."""
    for column in columns:
        if cell := cells[column].strip():
            return cell
    return ""


def _details(cells: list[str], columns: Sequence[tuple[int, str, str]]) -> dict[str, Any]:
    """Reads the columns, each given as its place, its key and the way to reach that it holds."""
    filled = [(key, reach, cell) for at, key, reach in columns if (cell := cells[at].strip())]
    phones, emails = (
        [value for _, reach, cell in filled if reach == kind for value in cell.split(":::")]
        for kind in ("phone", "email")
    )
    return {key: cell for key, _, cell in filled} | ways_to_reach(phones, emails)


def _entry(
    cells: list[str], columns: Mapping[str, list[int]], type: str, where: str, terms: bool
) -> Entry | None:
    name = _first(cells, columns["name"])
    aliases: list[str] = []
    if len(columns["name"]) > 1:
        aliases += [cells[at] for at in columns["name"] if cells[at].strip() not in ("", name)]
    for at in columns["aliases"]:
        aliases += split_aliases(cells[at], terms=terms)
    type, id = _first(cells, columns["type"]) or type, _first(cells, columns["id"]) or None
    if not (name or aliases):
        return None
    if terms and not type:
        raise InputError(f"the name has no type. {NO_TYPE}, or fill a type column.", where)
    if name and type and not aliases:
        return Entry(name, sys.intern(type), (), id)
    return Entry.checked(name, type, aliases, id, where)


def _with_patterns(
    row: Row, cells: list[str], patterns: list[int], columns: Mapping[str, list[int]], type: str
) -> Iterator[Row]:
    """Yields the row's patterns, after the row itself if it has a name too."""
    type, id = _first(cells, columns["type"]) or type, _first(cells, columns["id"]) or None
    if row.entry or not _first(cells, patterns):
        yield row
    for pattern in filter(None, (cells[at].strip() for at in patterns)):
        if re.search(r"(?<!\\)\{\d*$", pattern):
            raise InputError(
                "the pattern ends at the comma of a count. Put double quotes around it.", row.where
            )
        if not type:
            raise InputError(
                f"the pattern has no type. {NO_TYPE}, or fill a type column.", row.where
            )
        yield Row(row.where, Pattern.of(pattern, type, id, row.where))


def _card(roles: list[str], cells: list[str], type: str, where: str) -> Row:
    row: dict[str, list[str]] = collections.defaultdict(list)
    for role, cell in zip(roles, map(str.strip, cells), strict=True):
        if cell and cell not in row[role]:
            row[role].append(cell)

    def joined(role: str) -> str:
        return " ".join(row[role])

    def items(role: str) -> list[str]:
        return [item.strip() for cell in row[role] for item in _BETWEEN_ALIASES.split(cell)]

    if half := joined("other half"):
        known, missing = ("given", "family") if "given" in roles else ("family", "given")
        whole = set(folded_words(joined(known))) <= set(folded_words(half))
        row["name" if whole else missing].insert(0, half)
    full, *other_full = row["name"] or [""]
    # "my wife" is no name of anybody.
    named = full or row["given"] or row["family"] or row["aliases"]
    labels = items("relationship") if named else []
    contact = Contact(
        full=full,
        given=joined("given"),
        middle=joined("middle"),
        family=joined("family"),
        nicknames=(*items("aliases"), *(said for label in labels for said in said_for(label))),
        company=next(iter(row["company"]), ""),
        titles=joined("titles"),
    )
    spellings = [Contact(full=name, company=contact.company) for name in other_full]
    spellings += [Contact(full=name) for name in row["said name"]]
    spellings.append(contact.pronounced(*map(joined, ("said given", "said middle", "said family"))))
    relations = [Relation(role, name) for role in _RELATIVES for name in items(role)]
    for role in [role for role in row if role.startswith("related ")]:
        names = joined(role).split(":::")
        labels = joined(role.replace("related", "label")).split(":::")
        # One label may stand for all the names in its cell.
        labels += labels[-1:] * len(names)
        relations += map(Relation, labels, map(str.strip, names))
    entry = dataclasses.replace(contact, spellings=tuple(spellings)).entry(
        next(iter(row["type"]), type or CONTACT_TYPE), next(iter(row["id"]), None)
    )
    return Row(where, entry, {}, [one for one in relations if not NOBODY.fullmatch(one.target)])


def _with_details(
    placed: Sequence[tuple[Row, list[str]]], header: Header, contacts: bool, where: str
) -> Iterator[Row]:
    """Gives each row what its other cells hold."""
    roles, names = _roles_of(header.names), header.names
    others = [
        (at, column_key(name), _reach_of(name))
        for at, name in enumerate(names)
        if roles[at] not in ("name", "type", "id")
    ]
    unknown = [at for at, name in enumerate(names) if not (roles[at] or _DETAIL.search(_key(name)))]
    types = [at for at, role in enumerate(roles) if role == "type"]
    for row, cells in placed:
        if others:
            type = _first(cells, types) or CONTACT_TYPE
            person = contacts or is_person(type)
            strays = [
                Stray(f"{where}: column {at + 1}", names[at], cells[at], type, person)
                for at in unknown
                if cells[at].strip()
            ]
            row = row._replace(details=_details(cells, others), strays=strays)
        yield row
