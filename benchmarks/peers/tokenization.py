"""The peers' tokenizer. Like baobian's, it yields one token per Chinese character, word or punctuation mark."""

import re

_TOKEN = re.compile(r"[a-z0-9]+(?:'[a-z]+)?|\S")


def tokenize(text: str) -> list[str]:
    """Return the lowercase tokens of `text`."""
    return _TOKEN.findall(text.lower().replace("<br />", " "))


def join_tokens(texts: list[str]) -> list[str]:
    """Return each text as space-separated tokens, which is fastText's input format."""
    return [" ".join(tokenize(text)) for text in texts]
