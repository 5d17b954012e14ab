"""Masking of phone numbers and e-mail addresses in review text."""

import re

MASK = "***"

# Full-width forms and dashes map to ASCII one to one, so offsets in the translated text apply to the original.
_ASCII_TRANSLATION = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    "\u3000\xa0‐‑‒–—−", "  ------"
)
_CANDIDATE_PATTERN = re.compile(r"[\d@＠\[({](?:(?<=\d)(?:\D{0,2}\d){6}|(?<=[@＠])|(?i:at)[\])}])")
_CONTACT_PATTERN = re.compile(
    r"""
    (?<![\w.+%-])[\w.+%-]{1,64}
        (?:@|\ ?@\ ?(?=[\w.。-]{1,63}[.。](?:com|cn|net|org)\b)|\ ?[\[({]at[\])}]\ ?)
        [a-z0-9-]{1,63}(?:(?:[.。]|\ ?[\[({]dot[\])}]\ ?)[a-z0-9-]{1,63}){0,4}
        (?:[.。]|\ ?[\[({]dot[\])}]\ ?)[a-z]{2,24}
    | (?<![\d$¥£€])(?!\d\d?[-.]\d\d?[-.](?:19|20)\d\d\b)(?:
        (?:\(?(?:\+|00)?86\)?[ -]?)?1[ -]?[3-9](?:[ .-]?\d){9}      # Chinese mobile
        | \(?\+\d(?:[ .()-]{0,2}\d){7,14}                           # International
        | (?:1[ .-]?)?(?:\(\d{3}\)|[2-9]\d\d)[ .-]?\d{3}[ .-]?\d{4} # North American
        | [48]00[ -]?\d{4}[ -]?\d{3}                                # Chinese service line
        | (?<![.:/-])\(?0\d(?:[ .)-]{0,2}\d){7,11}                  # With a trunk prefix
        | (?<![\w.-])[2-9]\d\d-\d{4}(?<!00)(?![\w-])                # Local, unlike the range 500-1000
    )(?!\d)
    | (?:电话|電話|手机号|号码|座机|联系|致电|微信|qq|\b(?:tel|phone|call|text|whatsapp|mobile)\b)
        [^\d\n,.。(+]{0,12}(?!(?:19|20)\d\d[-.]\d\d?[-.])(?P<number>\d(?:[ -]?\d){6,13})(?!-?\d)
    """,
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)


def mask_contacts(text: str) -> str:
    """Replace each phone number and e-mail address in `text` with `MASK`.

    >>> mask_contacts("Call 138 0013 8000 or jo@example.com about the 2024-01-05 order")
    'Call *** or *** about the 2024-01-05 order'
    """
    if not _CANDIDATE_PATTERN.search(text):
        return text
    segments, position = [], 0
    for match in _CONTACT_PATTERN.finditer(text.translate(_ASCII_TRANSLATION)):
        start, end = match.span("number" if match["number"] else 0)
        segments.append(text[position:start])
        position = end
    return MASK.join([*segments, text[position:]])
