"""Detection of fillers: answers, such as "Nothing" or "See title", that only satisfy a required field."""

import re

_MAX_FILLER_CHARACTERS = 80
_PUNCTUATION_PATTERN = re.compile(r"[\W_]+")
# The patterns match lowercase text without spaces or punctuation, because some exports strip apostrophes.
_HEDGE = (
    "(?:really|absolutely|honestly|actually|atall|sofar|yet|much|else|more|major|specific|"
    "inparticular|ofnote|significant|important|whatsoever|here|(?:that)?(?:comes?|springs?)tomind|"
    "(?:that)?(?:i|we)(?:can|could)thinkof)"
)
_OBJECTION = "(?:negative|positive|con|pro|complaint|issue|problem|downside|dislike|comment|bad)s?"
_ENGLISH_FILLER = (
    "(?:there(?:is|was|s|are|were)|(?:i|we)(?:have|had))?"
    f"(?:nothing|none|nil|na|notapplicable|no{_HEDGE}?{_OBJECTION}(?:points?|comments?|experiences?)?)"
    f"{_HEDGE}{{0,2}}(?:{_OBJECTION})?"
    "(?:to(?:add|say|report|mention|note|dislike|complain|fault)|(?:i|we)(?:didnt|didnot)like)?"
    "(?:about|of)?(?:th(?:is|e)[a-z]{1,12})?"
    "|(?:i|we)?(?:cant|cannot|couldnt)thinkof(?:any|anything|asinglething)"
    "|(?:see|read|asin|as|sameas|asper)(?:the)?(?:title|above|below|headline|subject|review)"
    "|(?:the)?titlesays(?:it)?all"
)
_CHINESE_FILLER = (
    "(?:暂时|暫時|目前|暂|暫|基本|还|都|也){0,3}(?:[无無]|[没沒]有?|木有|未)(?:发现|發現)?(?:什么|啥|明显)?"
    "(?:缺点|缺點|优点|優點|不足|意见|补充|追评|其他|不满意的?(?:地方)?)?[了啊呢]?"
    "|(?:如|见|見|看|同)(?:题|題|标题|標題|上)"
)
_FILLER_PATTERN = re.compile(f"{_HEDGE}?(?:{_ENGLISH_FILLER}){_HEDGE}{{0,2}}|{_CHINESE_FILLER}")


def is_filler(text: str) -> bool:
    """Return whether all of `text` is a filler.

    >>> is_filler("Nothing, really!"), is_filler("暂时没有"), is_filler("Nothing works")
    (True, True, False)
    """
    if len(text) > _MAX_FILLER_CHARACTERS:
        return False
    return _FILLER_PATTERN.fullmatch(_PUNCTUATION_PATTERN.sub("", text.lower())) is not None
