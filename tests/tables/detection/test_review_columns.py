import json

import pytest

from baobian.model.scoring import score_polarities
from baobian.tables.datasets import read_labelled_texts
from baobian.tables.detection.reviews import NoReviewColumnError, find_review_columns, holds_reviews
from baobian.tables.options import ReadOptions
from baobian.tables.readers import open_table
from baobian.tables.table import Table

REVIEWS = [
    "Terrible, it broke on the second day",
    "I love it, and it works perfectly",
    "Awful noise all night",
]
OTHER_REVIEWS = ["质量太差了，非常失望", "非常好用，很满意", "客服态度很差，垃圾"]
TITLES = ["Waste of money", "Excellent", "Very disappointing"]
PRODUCTS = ["Cirrus 20 desk fan", "Stainless steel kettle 1.7L", "USB-C cable, 2 m"]
LISTINGS = [
    "Acme Premium Ultra Soft Blanket",
    "Lodge Best Heavy Duty Skillet 12 inch",
    "美的超静音高颜值家用空调",
]
SCALE_POINTS = ["很满意", "不满意", "非常不满意"]
ADDRESSES = ["朝阳区建国路88号3层", "12 Harbour Road, Leeds", "海淀区学院路5号院2号楼"]
REPLIES = [
    "Dear guest, we are delighted that you came",
    "感谢您的支持，欢迎再次光临",
    "Thank you for your kind feedback!",
]
EMPTY, COUNTS = ["", "", ""], ["3", "0", "12"]


def create_table(columns):
    return Table("reviews.csv", list(columns), iter([list(map(list, zip(*columns.values(), strict=True)))]))


def detect_roles(columns, **options):
    table = create_table(columns)
    review_columns = find_review_columns(table, ReadOptions(**options), score_polarities)
    return [f"{table.fields[index]}:{role}" for index, role in review_columns.roles.items()]


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"Text": REVIEWS, "Summary": TITLES}, ["Summary:title", "Text:body"]),
        (
            {"review_headline": TITLES, "review_body": REVIEWS, "product_title": PRODUCTS},
            ["review_headline:title", "review_body:body"],
        ),
        ({"title": TITLES, "body": REVIEWS}, ["title:title", "body:body"]),
        ({"title": PRODUCTS, "review": REVIEWS}, ["review:body"]),
        ({"title": TITLES, "content": EMPTY}, ["title:title", "content:body"]),
        (
            {"cons": REVIEWS, "pros": OTHER_REVIEWS, "headline": TITLES},
            ["headline:title", "pros:pros", "cons:cons"],
        ),
        ({"优点": REVIEWS, "缺点": OTHER_REVIEWS, "地点": ADDRESSES}, ["优点:pros", "缺点:cons"]),
        (
            {"What did you like?": TITLES, "What could we improve?": REVIEWS},
            ["What did you like?:pros", "What could we improve?:cons"],
        ),
        (
            {"追加评论": REVIEWS, "评价内容": OTHER_REVIEWS, "追评天数": COUNTS},
            ["评价内容:body", "追加评论:follow_up"],
        ),
        ({"评论": OTHER_REVIEWS, "追评": EMPTY}, ["评论:body", "追评:follow_up"]),
        ({"评论": OTHER_REVIEWS, "追评": ["是", "否", "否"]}, ["评论:body"]),
        ({"review": REVIEWS, "likes": COUNTS}, ["review:body"]),
        ({"comment": EMPTY, "心得": OTHER_REVIEWS}, ["心得:body"]),
        ({"comment": EMPTY, "where": ADDRESSES}, ["comment:body"]),
        ({"a": ADDRESSES, "b": ["太差了", "很好", "垃圾"], "c": PRODUCTS}, ["b:body"]),
        ({"guest": TITLES, "ours": REPLIES}, ["guest:body"]),
        (
            {"说法": TITLES, "店里的话": ["很高兴您喜欢", "We hope to welcome you back", "请您联系我们"]},
            ["说法:body"],
        ),
        ({"remarks": ["It was okay", "A bit small for me", "Does the job"], "id": COUNTS}, ["remarks:body"]),
        ({"title": LISTINGS, "review": REVIEWS}, ["review:body"]),
        ({"review_text_liked": TITLES, "neg_review": REVIEWS}, ["review_text_liked:pros", "neg_review:cons"]),
        ({"内容": REVIEWS, "内容(翻译)": OTHER_REVIEWS}, ["内容:body"]),
        ({"Review Content": REVIEWS, "Comment Content": REPLIES}, ["Review Content:body"]),
        ({"pros": TITLES, "cons": REVIEWS, "propertyResponse": OTHER_REVIEWS}, ["pros:pros", "cons:cons"]),
        ({"First review": TITLES, "Update": REVIEWS}, ["First review:body", "Update:follow_up"]),
        ({"What did you buy?": LISTINGS, "What was it like?": REVIEWS}, ["What was it like?:body"]),
        ({"How fast did we reply?": REVIEWS, "id": COUNTS}, ["How fast did we reply?:body"]),
        ({"Comments": OTHER_REVIEWS, "Please tell us why": REVIEWS}, ["Comments:body", "Please tell us why:body"]),
        (
            {"1、您满意吗？": SCALE_POINTS, "2、您最满意的是什么？": OTHER_REVIEWS, "3、哪里需要改进？": REVIEWS},
            ["2、您最满意的是什么？:pros", "3、哪里需要改进？:cons"],
        ),
        ({"评价": OTHER_REVIEWS, "30天后追评": REVIEWS, "追评图片": ADDRESSES}, ["评价:body", "30天后追评:follow_up"]),
        ({"The good": OTHER_REVIEWS, "The bad": REVIEWS}, ["The good:pros", "The bad:cons"]),
        ({"rev_title": TITLES, "page_title": LISTINGS, "rev_text": REVIEWS}, ["rev_title:title", "rev_text:body"]),
        ({"first": REVIEWS, "second": OTHER_REVIEWS}, ["first:body", "second:body"]),
        (
            {
                "content": ADDRESSES * 4,
                "心得": [f"{review}{index}" for index, review in enumerate(REVIEWS * 4)],
            },
            ["心得:body"],
        ),
    ],
)
def test_find_review_columns_selects_by_name_and_content(columns, expected):
    assert detect_roles(columns) == expected


@pytest.mark.parametrize("name", ["商家回复", "replyContent", "Owner response", "response"])
def test_find_review_columns_reports_reply_without_reading_it(name):
    table = create_table({"words": REVIEWS, name: REPLIES})
    review_columns = find_review_columns(table, ReadOptions(), score_polarities)
    assert (review_columns.indices, review_columns.reply_index) == ([0], 1)


@pytest.mark.parametrize(
    "columns",
    [
        {"a": ADDRESSES, "b": PRODUCTS},
        {"商品名称": TITLES, "comments": COUNTS},
        {"id": COUNTS, "reply": REPLIES},
        {"stock": COUNTS, "goods": LISTINGS},
        {"rating": COUNTS, "title": LISTINGS},
        {"id": COUNTS, "买的啥": ["纯棉舒适透气男士短袖T恤", "不锈钢保温杯大容量", "蓝牙耳机降噪高音质"]},
        {"id": COUNTS, "标题": ["纯棉舒适透气男士短袖T恤", "不锈钢保温杯大容量", "蓝牙耳机降噪高音质"]},
        {"id": COUNTS, "订单状态": ["交易成功", "已退款", "交易失败"]},
        {"price": COUNTS, "description": ["Luxuriously soft", "Excellent battery life", "Beautiful design"]},
    ],
)
def test_find_review_columns_raises_without_opinions_unless_column_is_named(columns):
    with pytest.raises(NoReviewColumnError, match=r"no review column.*`text_column`"):
        detect_roles(columns)
    assert not holds_reviews(create_table(columns), ReadOptions(), score_polarities)
    assert len(detect_roles(columns, text_column="1")) == 1


def test_find_review_columns_reads_every_selected_column():
    columns = {"追评": REVIEWS, "a": TITLES, "review": OTHER_REVIEWS}
    assert detect_roles(columns, text_column=["追评", "a"]) == ["a:body", "追评:follow_up"]


def test_find_review_columns_does_not_call_scorer_when_names_suffice():
    table = create_table({"review": REVIEWS, "product": PRODUCTS})
    assert find_review_columns(table, ReadOptions(), pytest.fail).indices == [0]


def test_nested_fields_are_detected_and_selected_by_dotted_path(write_file):
    records = [
        {"product": {"title": product}, "data": {"review": {"body": review, "stars": stars}}}
        for product, review, stars in zip(PRODUCTS, REVIEWS, [1, 5, 2], strict=True)
    ]
    path = write_file(json.dumps({"result": {"items": [*records, {"data": None}]}}), "a.json")
    dataset = read_labelled_texts([path], ReadOptions(), scorer=score_polarities)
    assert (dataset.texts, dataset.labels) == ([*REVIEWS, ""], ["negative", "positive", "negative", None])
    assert read_labelled_texts([path], ReadOptions("product.title")).texts == [*PRODUCTS, ""]
    with open_table(path, ReadOptions()) as table:
        assert table.columns == ["product", "data"]
