"""Writes and searches small address books."""


def card(*lines, version="3.0"):
    return "\r\n".join(["BEGIN:VCARD", f"VERSION:{version}", *lines, "END:VCARD", ""])


def found(db, text):
    return [text[hit.start : hit.end] for hit in db.find(text)]
