"""Print the normalized form and the token type of every code point, as JSON for build_characters.py.

Unicode 14 defines the tokens, so this script runs on Python 3.11 and does not import baobian.
"""

import json
import sys
import unicodedata
from importlib.resources import files

HAN_RANGES = [(0x3007, 0x3007), (0x3400, 0x4DBF), (0x4E00, 0x9FFF), (0xF900, 0xFAFF), (0x20000, 0x3FFFF)]
ASCII_QUOTES = dict.fromkeys("’‘ʼ´", "'") | dict.fromkeys("“”", '"')


def load_simplified_forms() -> dict[str, str]:
    """Map each traditional character to its first simplified form, applying the mapping twice."""
    lines = (files("opencc") / "dictionary" / "TSCharacters.txt").read_text("utf-8").splitlines()
    forms = {traditional: simplified for traditional, simplified, *_ in map(str.split, lines)}
    forms["著"] = "着"  # Taiwanese usage has 著 for both.
    return {traditional: forms.get(form, form) for traditional, form in forms.items()}


def normalize_character(character: str, simplified_forms: dict[str, str]) -> str:
    """Fold the width, case, accents and traditional form of `character`."""
    character = ASCII_QUOTES.get(character, character)
    for form in (unicodedata.normalize("NFKC", character), unicodedata.normalize("NFKC", character).upper()):
        character = form if len(form) == 1 else character
    # Removing accents makes composed and decomposed letters equal.
    base, *accents = unicodedata.normalize("NFD", character)
    if base.isalpha() and all(is_accent(ord(accent)) for accent in accents):
        character = base
    character = character.lower() if len(character.lower()) == 1 else character
    return simplified_forms.get(character, character)


def is_accent(code_point: int) -> bool:
    """Return whether `code_point` is a combining diacritical mark."""
    return 0x300 <= code_point <= 0x36F


def get_token_type(character: str) -> str:
    """Return the name of the token type constant in `baobian.text.scanner`."""
    code_point, category = ord(character), unicodedata.category(character)
    is_modifier = 0xFE00 <= code_point <= 0xFE0F or 0xE0100 <= code_point <= 0xE01EF or 0x1F3FB <= code_point <= 0x1F3FF
    if any(first <= code_point <= last for first, last in HAN_RANGES):
        return "HAN"
    if category in ("Cf", "Me") or is_accent(code_point) or is_modifier:
        return "INVISIBLE"
    if category[0] == "Z" or category in ("Cc", "Cs"):
        return "SPACE"
    if category == "So" or 0x1F000 <= code_point <= 0x1FAFF:
        return "EMOJI"
    return "WORD" if category[0] in "LMN" else "PUNCTUATION"


def main() -> None:
    if unicodedata.unidata_version != "14.0.0":
        sys.exit(f"Expected Unicode 14.0.0, got {unicodedata.unidata_version}. Run this with Python 3.11.")
    simplified_forms = load_simplified_forms()
    characters = (normalize_character(chr(code_point), simplified_forms) for code_point in range(0x110000))
    print(json.dumps([(ord(character), get_token_type(character)) for character in characters]))


if __name__ == "__main__":
    main()
