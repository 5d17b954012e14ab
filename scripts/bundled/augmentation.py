"""Changes to a text that must not change its scores: identifiers, product names and damaged apostrophes."""

import random
import re

_APOSTROPHE = re.compile(r"(?<=\w)['’](?=\w)")
_DAMAGED_APOSTROPHES = ["", "", " '", "`", "´", "?", "\ufffd", "\ufffd\ufffd\ufffd", " ", "''", "\\'", "鈥檛"]
_TEMPLATES = {
    "zh": [
        "订单号{number}，{text}",
        "{text} 订单号：{number}",
        "{text}，订单编号{number}",
        "单号{code} {text}",
        "{number} {text}",
        "{name}{code}{text}",
        "{name} {code}：{text}",
        "【{name}{code}】{text}",
        "{name}{text}",
        "{text}（{name}{code}）",
    ],
    "en": [
        "Order {number}: {text}",
        "{text} Order #{number}",
        "Order #{code}. {text}",
        "{text} (order no. {number})",
        "{text} {number}",
        "{name} {code}: {text}",
        "{name} {code} Pro - {text}",
        "{name} {name}. {text}",
        "{text} ({name} {code})",
        "{name} {text}",
    ],
}


def add_noise(text: str, language: str, names: list[str], random_generator: random.Random) -> str:
    """Return `text` with its apostrophes damaged, or with an identifier or one of `names` attached."""
    choose = random_generator.choice
    if _APOSTROPHE.search(text):
        damage = choose(_DAMAGED_APOSTROPHES)
        # GBK merges the last byte of a UTF-8 apostrophe with the next letter.
        return re.sub(r"['’]t\b", damage, text) if damage == "鈥檛" else _APOSTROPHE.sub(lambda _: damage, text)
    number = str(random_generator.randrange(10 ** random_generator.randint(4, 16)))
    code = choose("AKMSXZ") + number[: choose([1, 2, 3, 8])]
    return choose(_TEMPLATES[language]).format(text=text, number=number, code=code, name=choose(names))
