from types import SimpleNamespace


def text_of(words, seams=(), sentences=None, breaks=()):
    """Returns what a decoder reads of a text whose words are one character each."""
    spans = [(index, index + 1) for index in range(words)]
    return SimpleNamespace(
        words=spans, seams=set(seams), breaks=breaks, sentences=sentences or [range(words)]
    )
