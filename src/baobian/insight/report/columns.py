"""Detection of the group, date and rating columns of a report."""

import re
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

from baobian.insight.report.masking import mask_contacts
from baobian.model.scoring import score_polarities
from baobian.tables.dates import is_unambiguous_date, parse_date_candidates
from baobian.tables.detection import column_names
from baobian.tables.detection.columns import find_column, find_rating_columns
from baobian.tables.detection.reviews import find_review_columns
from baobian.tables.options import ReadOptions
from baobian.tables.polarity import infer_polarities
from baobian.tables.reviews import ReviewColumns
from baobian.tables.table import Table, get_column_strings, quote_value
from baobian.utils.logging import log_info

_PRODUCT_TERMS = "商品|产品|產品|宝贝|货品|product|item|goods|listing|app|book|movie|电影|书"
_VENUE_TERMS = "店铺|店|门店|商家|酒店|餐厅|景点|景区|shop|store|seller|hotel|restaurant|business|branch|location"
# In descending priority. Each must match a whole normalized column name.
_GROUP_NAME_PATTERNS = [
    re.compile(pattern)
    for pattern in (
        f"(?:{_PRODUCT_TERMS})(?:名称|名稱|名|标题|name|title)?",
        f"(?:{_VENUE_TERMS})(?:名称|名稱|名|name)?",
        f"(?:{_PRODUCT_TERMS})?(?:型号|机型|model)(?:name)?",
        f"(?:{_PRODUCT_TERMS})?(?:品牌|类目|品类|类别|分类|brand|category|department|class)(?:名称|name)?",
        f"(?:{_PRODUCT_TERMS}|{_VENUE_TERMS}|clothing)(?:id|编号|编码|code|no)|(?:parent)?asin|sku(?:id)?",
        f"(?:{_PRODUCT_TERMS}|应用|软件|review|reviewcreated)?(?:版本号?|version)(?:name)?",
        f"(?:{_PRODUCT_TERMS})?(?:规格|款式|颜色|variant|variation|style|colou?r|渠道|平台|channel|platform)",
    )
]
_EXCLUDED_GROUP_PATTERN = re.compile(
    "用户|会员|昵称|买家|user|author|reviewer|customer|verified|是否|status|confidence"
    "|电话|手机号|邮箱|地址|phone(?!model)|mail|address|回复|reply|response|^themes|^aspect|^clause|^predicted"
)
_ID_NAME_PATTERN = re.compile(
    "(?:[主子父]?订单|訂單|交易|用户|用戶|买家|買家|会员|會員|客户|顾客|评论[人者]|评价[人者])(?:id|号|號|编号|編號|名称?|昵称|账号)?"
    "|单号|昵称|暱稱|旺旺名?|uid|nick(?:name)?"
    "|(?:order|transaction|booking|user|buyer|customer|member|reviewer|author|profile)"
    "(?:id|no|number|name|nick|nickname)?"
)
_STAR_VALUE_PATTERN = re.compile(
    r"(?i).{0,8}stars?[-_ ]?\d+|[\d.一二两三四五]+ ?(?:stars?|[颗顆]?星|分).{0,4}|[★☆⭐\ufe0f]+"
)
_YEARLESS_DATE_PATTERN = re.compile(
    r"(?i)(?:[0-3]?\d ?[-/.月] ?[0-3]?\d[日号]?|{month}\.? ?[0-3]?\d(?:st|nd|rd|th)?|[0-3]?\d[- ]{month})"
    r"(?:,? ?\d\d?:\d\d.{{0,6}})?".format(month="(?:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)[a-z]*")
)
_DATE_NAME_PATTERN = re.compile("日期|时间|時間|月份|date|time|month|created|posted|published")
_REVIEW_DATE_PATTERN = re.compile("评论|评价|評論|評價|点评|初评|发表|发布|review|comment|post|publish|creat")
_SECONDARY_DATE_PATTERN = re.compile(
    "购买|下单|订单|付款|发货|收货|入住|追|回复|order|purchase|ship|stay|repl|respon|updat"
)
_EXCLUDED_DATE_PATTERN = re.compile(
    "采集|抓取|爬取|导出|注册|生日|出生|上市|crawl|scrap|export|regist|birth|join|releas|id$"
)
_RESULT_NAMES = column_names.LABEL_NAMES | column_names.RATING_NAMES | column_names.AMBIGUOUS_RATING_NAMES
_MAX_INFERRED_GROUP_COUNT = 50  # For a column whose name matches no pattern.
_MAX_GROUP_CANDIDATE_COUNT = 4

type GroupKey = tuple[int, int]  # The priority of a group column. Equal keys match columns across tables.
type _Candidates = dict[int, tuple[str, list[str]]]  # Column index to normalized name and non-blank cells.


class ReportColumns(NamedTuple):
    """Column indices.

    Attributes:
        groups: The candidate group columns, by descending priority. None stands for the file or sheet name.
        ids: The order and user id columns.
    """

    text: ReviewColumns
    groups: dict[GroupKey, int | None]
    date: int | None
    stars: int | None
    ids: list[int]
    group: int | None  # The first of `groups` that varies in the sample rows, or else the first.


def detect_report_columns(table: Table, read_options: ReadOptions, by: str | None, date: str | None) -> ReportColumns:
    """Resolve the requested columns, and detect the others from the table's sample rows.

    Args:
        table: The input table.
        read_options: Selects the text column and, with `label_column`, the rating column.
        by: Name or one-based number of the group column, "file" or "sheet" for that name,
            "none" to use none, or None to detect it.
        date: Name or one-based number of the date column, "none", or None to detect it.

    Returns:
        The index of each column.

    Raises:
        BaobianError: If a requested column does not exist, or the text column cannot be detected.
    """
    rating = read_options.label_column
    review_columns = find_review_columns(
        table,
        replace(read_options, label_column=None) if rating == "none" else read_options,
        score_polarities,
    )
    candidates: _Candidates = {}
    for index, name in table.visible_fields.items():
        if index not in review_columns.roles and index != review_columns.reply_index:
            cells = map(str.strip, get_column_strings(table.sample_rows, index))
            values = [cell for cell in cells if not column_names.is_blank(cell)]
            candidates[index] = column_names.normalize_column_name(name), values
    indices: dict[str, int | None] = {}
    for role, parameter_name, requested, detect_column in (
        (
            "stars",
            "label_column",
            rating,
            lambda columns: next(iter(find_rating_columns(table, list(columns))), None),
        ),
        ("date", "date", date, _detect_date_column),
    ):
        column_index = None
        if requested is None:
            column_index = detect_column(candidates)
            if column_index is not None:
                log_info(
                    f"{role.capitalize()} column: {quote_value(table.fields[column_index])}. "
                    "Choose another, or none, with {parameter}.",
                    parameter_name=parameter_name,
                )
        elif requested != "none" or requested in table.columns:
            column_index = find_column(table, requested, parameter_name)
        if column_index is not None:
            candidates.pop(column_index, None)
        indices[role] = column_index
    ids = [index for index, (name, _) in candidates.items() if _ID_NAME_PATTERN.fullmatch(name)]
    groups: dict[GroupKey, int | None] = {}
    if by is None:
        groups |= _detect_group_columns({key: value for key, value in candidates.items() if key not in ids})
    elif by not in ("none", "file", "sheet") or by in table.columns:
        groups[0, 0] = find_column(table, by, "by")
    elif by != "none":
        groups[0, 0] = None
    varying_groups = [index for index in groups.values() if index in candidates and len(set(candidates[index][1])) > 1]
    group = next(iter([*varying_groups, *groups.values()]), None)
    return ReportColumns(review_columns, groups, indices["date"], indices["stars"], ids, group)


def is_yearless_date(cell: str) -> bool:
    """Return whether `cell` has a day and a month, but no year."""
    return bool(_YEARLESS_DATE_PATTERN.fullmatch(cell.strip()))


def _detect_date_column(candidates: _Candidates) -> int | None:
    """Prefer the date of the review to others, such as the purchase date."""
    ranks = {}
    for index, (name, values) in candidates.items():
        if has_date_name := bool(_DATE_NAME_PATTERN.search(name)):
            has_dates = sum(
                any(parse_date_candidates(value)) or is_yearless_date(value) for value in values
            ) > 0.2 * len(values)
        else:
            has_dates = sum(map(is_unambiguous_date, values)) > 0.9 * len(values)
        if has_dates and not _EXCLUDED_DATE_PATTERN.search(name):
            is_secondary = bool(_SECONDARY_DATE_PATTERN.search(name))
            ranks[index] = is_secondary, not _REVIEW_DATE_PATTERN.search(name), not has_date_name
    return min(ranks, key=ranks.__getitem__, default=None)


def _detect_group_columns(candidates: _Candidates) -> dict[GroupKey, int]:
    """Rank the columns that can name a group. One may be constant so far, since files are often sorted."""
    indices_by_priority: defaultdict[int, list[int]] = defaultdict(list)
    for index, (name, values) in candidates.items():
        distinct_values = set(values)
        if name in _RESULT_NAMES or _EXCLUDED_GROUP_PATTERN.search(name) or not values:
            continue
        priorities = [priority for priority, pattern in enumerate(_GROUP_NAME_PATTERNS) if pattern.fullmatch(name)]
        if priorities and (len(distinct_values) < len(values) or priorities[0] == 0):
            indices_by_priority[priorities[0]].append(index)
        elif 2 <= len(distinct_values) <= min(_MAX_INFERRED_GROUP_COUNT, len(values) // 5) and not (
            any(infer_polarities(distinct_values)) or any(map(_is_measurement_or_contact, distinct_values))
        ):
            indices_by_priority[len(_GROUP_NAME_PATTERNS)].append(index)
    ranked = [
        ((priority, rank), index)
        for priority, indices in sorted(indices_by_priority.items())
        for rank, index in enumerate(indices)
    ]
    return dict(ranked[:_MAX_GROUP_CANDIDATE_COUNT])


def _is_measurement_or_contact(cell: str) -> bool:
    return bool(
        column_names.is_number_or_date(cell)
        or any(parse_date_candidates(cell))
        or _STAR_VALUE_PATTERN.fullmatch(cell)
        or mask_contacts(cell) != cell
    )
