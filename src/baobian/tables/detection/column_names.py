"""Common column names of review exports, normalized by `normalize_column_name`, and cell predicates."""

import re
import unicodedata

from baobian.tables.polarity import SENTIMENT_CLASS_NAMES
from baobian.text.missing import NULL_MARKERS

_SEPARATOR_PATTERN = re.compile(r"[\s_\-\"'\ufeff]+|\.(?=\w)")
_UNIT_SUFFIX_PATTERN = re.compile(r"(?<=.)\([^()]*\)$")
# URLs, IDs and user names.
_IDENTIFIER_PATTERN = re.compile(r"(?:https?:)?//\S+|(?=\S*[\d_@])[\w.@*:/-]+", re.ASCII)
_RECORD_ID_PATTERN = re.compile(r"[A-Z#_-]*\d[\w-]*", re.ASCII)
_NUMBER_OR_DATE_PATTERN = re.compile(r"[-+¥￥$]?\d[-+\d\s.,:/%eETZ年月日星分]*")


def _split_names(names: str) -> frozenset[str]:
    return frozenset(names.split())


def _combine_names(prefixes: str, suffixes: str) -> frozenset[str]:
    return frozenset(prefix + suffix for prefix in prefixes.split() for suffix in suffixes.split())


TEXT_NAMES = (
    _split_names("text texts review reviews comment comments content sentence tweet feedback texta")
    | _split_names("ratecontent 评论 评价 点评 内容 文本 正文 短评 评语 句子 初评 首评 主评 影评 书评 評論 評價 內容")
    | _combine_names("review reviews comment feedback tweet full", "text body content description details")
    | _combine_names("customer user product buyer guest first initial", "review reviews comment comments feedback")
    | _combine_names("评论 评价 点评 短评 留言 反馈 文本 初评 首评 主评 評論 評價", "内容 內容 文本 正文 详情")
    | _combine_names("初次 首次", "评论 评价 评论内容 评价内容")
    | _combine_names("用户 商品 买家 客户 顾客", "评论 评价 反馈 评论内容 评价内容")
)
AMBIGUOUS_TEXT_NAMES = _split_names(
    "body selftext message phrase opinion description document remark remarks verbatim 心得 感受 留言 反馈 意见 描述"
)
LABEL_NAMES = (
    _split_names("label labels sentiment polarity 标签 情感 情绪 极性 标注 褒贬 標籤")
    | _combine_names("sentiment gold true class", "label")
    | _combine_names("情感 情绪", "标签 倾向 极性 类别 分类 类型")
)
AMBIGUOUS_LABEL_NAMES = _split_names("class target category emotion y 类别 分类 類別")
RATING_NAMES = (
    _split_names("star stars rating ratings reviewstars reviewscore 评分 打分 星级 星数 评级 評分 星級")
    | _combine_names("star review reviews reviewer user customer overall", "rating")
    | _combine_names("reviewer rating", "score stars value")
    | _combine_names("评论 评价 评分 用户 买家 商品 总体 综合", "评分 打分 星级")
)
AMBIGUOUS_RATING_NAMES = _split_names("score overall rate 分数 得分")
KNOWN_NAMES = (
    _split_names("id index date time timestamp user username author product title")
    | _split_names("name customer ticket order item sku shop store hotel city country channel version email")
    | _split_names("订单号 订单编号 单号 姓名 客户 顾客 买家 产品 型号 店铺 门店 城市 渠道 备注")
    | _split_names("序号 编号 日期 时间 用户 用户名 昵称 商品 标题")
    | _combine_names("review user product order 评论 评价 用户 商品", "id date time name 时间 日期 名称")
    | TEXT_NAMES.union(LABEL_NAMES, RATING_NAMES)
    | AMBIGUOUS_TEXT_NAMES.union(AMBIGUOUS_LABEL_NAMES, AMBIGUOUS_RATING_NAMES)
)
_CATEGORY_VALUES = SENTIMENT_CLASS_NAMES | {"true", "false", "yes", "no", "是", "否"}

DUPLICATE_SUFFIX = r"(?:_\d+)?"  # What the writer appends to an added column's name if it is already in use.
# The columns that `predict` appends, in the output of `join_column_names`. Each further column that
# `Annotator` can append is one alternative of the group `optional`. `inserted` is a user's notes beside `sentiment`.
PREDICTION_COLUMNS_PATTERN = re.compile(
    rf"(?:^|(?<=\0))sentiment{DUPLICATE_SUFFIX}\0(?P<inserted>(?:(?!sentiment{DUPLICATE_SUFFIX}\0)[^\0]*\0){{0,3}})"
    rf"confidence{DUPLICATE_SUFFIX}\0(?:p_[^\0]*\0)+"
    rf"status{DUPLICATE_SUFFIX}\0(?P<optional>(?:perplexity_[^\0]*\0|aspect_[^\0]*\0clause_[^\0]*\0"
    rf"|(?:predicted_rating|themes){DUPLICATE_SUFFIX}\0)*)"
)


def join_column_names(columns: list[str]) -> str:
    """Concatenate `columns`, each terminated by NUL, so that a pattern can match consecutive names."""
    return "".join(name.replace("\0", " ") + "\0" for name in columns)


def normalize_column_name(name: str) -> str:
    """Return a key for `name` that ignores case, width, separators and a parenthesized unit.

    >>> normalize_column_name("Review_Text"), normalize_column_name("评分(1-5)")
    ('reviewtext', '评分')
    """
    key = unicodedata.normalize("NFKC", name[:200]).casefold()
    return _UNIT_SUFFIX_PATTERN.sub("", _SEPARATOR_PATTERN.sub("", key))


def get_name_keys(name: str) -> list[str]:
    """Return the normalized `name`, followed by that of each suffix of a dotted path.

    >>> get_name_keys("data.Review.text")
    ['datareviewtext', 'reviewtext', 'text']
    """
    components = name[:200].split(".")
    return [normalize_column_name(".".join(components[start:])) for start in range(len(components))]


def count_free_text_bytes(values: list[str]) -> int:
    """Sum the sizes of the distinct free-text `values`. Product names are also long, but they repeat."""
    return sum(
        len(value[:500].encode(errors="replace"))
        for value in set(values)
        if not (is_number_or_date(value) or _IDENTIFIER_PATTERN.fullmatch(value))
        and not (value.lower() in _CATEGORY_VALUES or value.startswith(('{"', '["', "[{", "['")))
    )


def is_blank(cell: str) -> bool:
    """Return whether `cell` is empty, whitespace or one of `NULL_MARKERS`."""
    return not cell.strip() or cell.strip().lower() in NULL_MARKERS


def is_record_id(cell: str) -> bool:
    """Return whether `cell` has the form of an order or ticket number, such as "T-17"."""
    return _RECORD_ID_PATTERN.fullmatch(cell) is not None


def is_number_or_date(cell: str) -> bool:
    """Return whether `cell` has the form of a number, a date or a time."""
    return _NUMBER_OR_DATE_PATTERN.fullmatch(cell.strip()) is not None
