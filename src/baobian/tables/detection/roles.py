"""Classification of a column as a part of a review, a seller reply or metadata."""

import re

from baobian.tables.detection.column_names import TEXT_NAMES, get_name_keys, normalize_column_name
from baobian.tables.reviews import Role

_TEXT = "(?:reviews?|comments?|feedback|text|body|content|评论|评价|評論|評價|内容|內容|文本|正文)"
_TITLE = "(?:title|headline|heading|header|summary|subject|标题|標題|主题|摘要)"
_ROLE_NAME_PATTERNS = {
    Role.FOLLOW_UP: "(?:用户|买家|buyer)?(?:追[评評]|追加|(?:二次|补充|補充)[评評][价论價論]|followup|append(?:ed)?|"
    f"(?:additional|updated|after(?:user)?|addfb)(?={_TEXT})|(?:review)?update){_TEXT}{{0,2}}",
    Role.CONS: f"{_TEXT}{{0,2}}(?:cons?|negatives?|neg(?={_TEXT})|bad|dislike[ds]?|disadvantages?|"
    "drawbacks?|downsides?|weaknesses|缺[点點]|不足(?:之处)?|最?不[满滿]意(?:的?(?:地方|一点))?|[负負]面|差[评評]|"
    f"不喜欢的地方){_TEXT}{{0,2}}"
    "|.*(?:what|how|anything).*(?:dislike|notlike|n.?t(?:you)?like|least|improve|better).*"
    "|.*(?:[哪什][些里么].*(?:改[进善]|不足|不满意|不喜欢)|(?:改[进善]|不足|不满意|不喜欢)的.*(?:[哪什]|是:?$)).*",
    Role.PROS: f"{_TEXT}{{0,2}}(?:pros?|positives?|pos(?={_TEXT})|good|like[ds]?|advantages?|upsides?|strengths|"
    f"[优優][点點]|最满意(?:的?(?:地方|一点))?|满意的地方|正面|好[评評]|喜欢的地方){_TEXT}{{0,2}}"
    "|.*what.*(?:(?:do|did)you(?:most)?(?:like|love|enjoy)|youliked|wentwell|wedo(?:ing)?well).*"
    "|.*(?:最满意|最喜欢).*(?:[哪什]|是:?$).*",
    Role.TITLE: f"{_TEXT}?{_TITLE}",
}
_ROLE_PATTERNS = {role: re.compile(pattern) for role, pattern in _ROLE_NAME_PATTERNS.items()}
_KEYWORD_PATTERNS = {
    Role.FOLLOW_UP: re.compile(r"追[评評加]|再次[评評]|\b(?:append(?:ed)?|follow ?up)\b"),
    Role.CONS: re.compile(r"不(?:好|足|喜欢|满意)|缺点|\b(?:cons|negative|bad|dislike[ds]?|improvements?)\b"),
    Role.PROS: re.compile(r"(?<!不)(?:好的|喜欢|满意)|优点|\b(?:pros|positive|good|liked)\b"),
    Role.TITLE: re.compile(r"标题|標題|\b(?:title|headline|summary|subject)\b"),
}
_REVIEW_WORD_PATTERN = re.compile(r"[评評点][论論价價评]|\b(?:reviews?|comments?|feedback|text)\b")
_WORD_BOUNDARY_PATTERN = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")
_MAX_KEYWORD_NAME_CHARACTERS = 30
_BARE_TITLE_PATTERN = re.compile(_TITLE)
_QUESTION_PATTERN = re.compile(r"[?？]|\b(?:please|tell us)\b|[请請您]", re.IGNORECASE)
_TRANSLATION_NAME_PATTERN = re.compile("translat|翻[译譯]|[译譯]文", re.IGNORECASE)
_SELLER = "商家|卖家|賣家|店家|掌柜|客服|官方|seller|owner|developer|merchant|host|manage(?:r|ment)|vendor"
_RESPONDER = f"{_SELLER}|property|hotel|restaurant|company|business|brand|shop|store|support"
_REPLY_NAME_PATTERN = re.compile(
    f"reply|replies|回[复復覆应應评評]|答复|(?:{_RESPONDER}).{{0,9}}(?:respon|answer|说|解释)|respon.{{0,9}}(?:{_RESPONDER})"
)
_SELLER_TEXT_PATTERN = re.compile(f"(?:{_SELLER})s?(?:comments?|message|notes?|留言|备注)")
_REPLY_TEXT_PATTERN = re.compile(
    r"^(?:亲[爱，,~～! ]|尊敬的|dear\b)|您|[感谢]谢亲|欢迎.{0,4}光临|我们[会将]|小店"
    r"|\bthanks?(?: you)?(?: so much| very much)? for (?:your|taking|sharing|staying|choosing|reaching)"
    r"|\bwe(?:['’]re| are) (?:\w+ )?(?:sorry|glad|delighted) (?:to hear|you|that you)|\bour team\b"
    r"|\bwe (?:apologi[sz]e|appreciate your|value your|(?:hope|look forward) .{0,30}\byou)"
    r"|\bplease (?:contact|email|reach out)|\bglad (?:to hear|you)|\bsorry (?:for|about) (?:the|any|your)"
    r"|\bthanks?(?: you)? for the (?:\w+ )?(?:review|feedback)|\bsee you again",
    re.IGNORECASE,
)
_METADATA_NAME_PATTERN = re.compile(
    "(?:name|address|url|link|tags?|sku|brand|category|model|city|country|nationality|location|colou?r|"
    "status|state|type|company|features|specs|bullets|nick|状态|类型|公司|省份|人|号|卖点|"
    "author|user|product|item|shop|store|hotel|(?:product|item|listing|book|movie|job|author|user|page)"
    "(?:title|description|summary)|"
    "名称|名稱|名|昵称|地址|链接|标签|型号|规格|品牌|类目|颜色|城市|地区|商品|产品|宝贝|店铺|"
    r"(?:商品|产品|宝贝)(?:标题|描述|详情|介绍|属性))\d*$"
)


def get_role(name: str) -> Role | None:
    """Return the role that the column name `name` denotes, or None if it denotes none.

    >>> get_role("Negative_Review").name, get_role("data.review.title").name, get_role("追评时间")
    ('CONS', 'TITLE', None)
    """
    if has_reply_name(name):
        return None
    keys = get_name_keys(name.removesuffix(".label"))  # Apple's feeds wrap each value: {"title": {"label": ...}}.
    for role, pattern in _ROLE_PATTERNS.items():
        # A parent, as in `follow_up.text`, takes precedence over the last component.
        if any(map(pattern.fullmatch, keys)):
            return None if role == Role.TITLE and has_metadata_name(name) else role
    return None if TEXT_NAMES.isdisjoint(keys) else Role.BODY


def guess_role(name: str) -> Role | None:
    """Return the role that a word in the short column name `name` suggests. The values must confirm it.

    >>> [guess_role(name) for name in ["30天后追评", "TheBad", "good or bad", "id"]]
    [<Role.FOLLOW_UP: 'follow_up'>, <Role.CONS: 'cons'>, None, None]
    """
    words = _split_words(name)
    roles = [role for role, pattern in _KEYWORD_PATTERNS.items() if pattern.search(words)]
    return roles[0] if len(roles) == 1 and not (has_metadata_name(name) or is_question(name)) else None


def has_review_word(name: str) -> bool:
    """Return whether the short column name `name` contains a word such as "review" or "comment"."""
    return _REVIEW_WORD_PATTERN.search(_split_words(name)) is not None


def _split_words(name: str) -> str:
    return _WORD_BOUNDARY_PATTERN.sub(" ", name).lower() if len(name) <= _MAX_KEYWORD_NAME_CHARACTERS else ""


def has_bare_title_name(name: str) -> bool:
    """Return whether `name` denotes a title without specifying whether of the review or of the product."""
    return _BARE_TITLE_PATTERN.fullmatch(normalize_column_name(name)) is not None


def is_question(name: str) -> bool:
    """Return whether `name` is a survey's question or prompt."""
    return _QUESTION_PATTERN.search(name) is not None


def has_translation_name(name: str) -> bool:
    """Return whether `name` denotes the translation of another column."""
    return _TRANSLATION_NAME_PATTERN.search(name) is not None


def has_reply_name(name: str) -> bool:
    """Return whether `name` denotes the seller's reply or one of its attributes."""
    key = "" if is_question(name) else normalize_column_name(name)  # "How fast did we reply?"
    return bool(_REPLY_NAME_PATTERN.search(key) or _SELLER_TEXT_PATTERN.fullmatch(key))


def has_metadata_name(name: str) -> bool:
    """Return whether `name` denotes an attribute of the product, the shop or the reviewer."""
    return _METADATA_NAME_PATTERN.search(normalize_column_name(name)) is not None


def are_replies(values: list[str]) -> bool:
    """Return whether most of `values` address a customer, as a seller's replies do."""
    return 2 * sum(_REPLY_TEXT_PATTERN.search(value[:500]) is not None for value in values) > len(values)
