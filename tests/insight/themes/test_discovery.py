import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from theme_reviews import VERDICTS, get_theme_rows, make_kettle_reviews

from baobian.insight.themes import assignment, sampling, scoring
from baobian.insight.themes.assignment import assign_themes
from baobian.insight.themes.clustering import _link_points
from baobian.insight.themes.discovery import discover_themes
from baobian.insight.themes.sampling import ReviewSampler
from baobian.insight.themes.theme_set import COMPLAINT, normalize_rows
from baobian.tables.reviews import ReviewColumns, Role


def discover_complaints(reviews):
    return get_theme_rows(reviews, discover_themes(reviews))


def stub_complaint_log_odds(monkeypatch, log_odds_by_clause):
    """Replace the model with a lookup of each clause's log odds of being negative rather than positive."""

    def compute_probabilities(texts):
        odds = np.exp([log_odds_by_clause[text] for text in texts.strings])
        return np.column_stack([odds, np.zeros_like(odds), np.ones_like(odds)]) / (1 + odds[:, None])

    monkeypatch.setattr(scoring, "compute_polarity_probabilities", compute_probabilities)


@pytest.mark.parametrize(("confident_log_odds", "expected_row_count"), [(4.0, 8), (1.0, 4)])
def test_uncertain_clause_joins_only_a_confident_theme(monkeypatch, confident_log_odds, expected_row_count):
    log_odds = {"It leaks": confident_log_odds, "It leaked": -0.3, "It is blue": -0.3}
    stub_complaint_log_odds(monkeypatch, log_odds)
    reviews = [text for text in log_odds for _ in range(4)]
    theme_set = discover_themes(reviews)
    assert list(get_theme_rows(reviews, theme_set).values()) == [set(range(expected_row_count))]
    assert assign_themes(reviews, theme_set).has_complaint.sum() == expected_row_count


def test_complaint_about_a_praised_topic_needs_strong_evidence(monkeypatch):
    stub_complaint_log_odds(monkeypatch, {"The battery died": 5.0, "It has a battery": 0.5, "Great battery": -5.0})
    reviews = ["The battery died"] * 40 + ["It has a battery"] * 20 + ["Great battery"] * 30
    assert set().union(*discover_complaints(reviews).values()) == set(range(40))


def test_complaint_log_odds_in_positive_review_depend_on_position_and_contrast(monkeypatch):
    stub_complaint_log_odds(monkeypatch, {"It broke": 2.0, "Lovely": -5.0})
    reviews = ["It broke. Lovely", "Lovely. It broke", "Lovely, but It broke"]
    scored = scoring.score_clauses(sampling.convert_to_batch(reviews))
    leading, trailing, contrasted = scored.log_odds[[0, 3, 5], COMPLAINT]
    assert leading < trailing < contrasted


def test_proper_noun_is_not_a_praise_theme():
    reviews = ["We loved being in Paris", "Wonderful stay in Paris", "Very comfortable bed"] * 4
    strengths = get_theme_rows(reviews, discover_themes(reviews), "positive")
    assert list(strengths.values()) == [{2, 5, 8, 11}]


def test_discovery_joins_paraphrases_and_separates_faults():
    reviews, expected = make_kettle_reviews()
    complaints = discover_complaints(reviews)
    assert sorted(map(sorted, complaints.values())) == sorted(map(sorted, expected.values()))
    assert all(any(name in reviews[row] for row in rows) for name, rows in complaints.items())


def test_discovery_joins_chinese_paraphrases():
    vomiting, packaging = ["狗狗吃完就吐", "吃了一直呕吐", "当天就吐了"], ["包装破损了", "外包装都破了"]
    reviews = [f"{text}，差评" for text in vomiting + packaging] + ["狗狗很爱吃，好评"] * 5
    assert sorted(map(sorted, discover_complaints(reviews).values())) == [[0, 1, 2], [3, 4]]


@pytest.mark.parametrize(
    ("first_fault", "second_fault"),
    [
        (["狗狗吃完就吐", "吃了一直呕吐"], ["小狗腹泻了", "一直拉稀", "吃了就拉肚子"]),
        (["猫吃了就吐", "猫一直吐"], ["猫根本不吃", "猫一口都不吃"]),
        (["拿着太沉", "太重了"], ["太吵了", "噪音很大"]),
    ],
)
def test_discovery_joins_dictionary_synonyms_and_separates_related_faults(first_fault, second_fault):
    reviews = [f"{text}，差评" for text in first_fault + second_fault]
    expected = [list(range(len(first_fault))), list(range(len(first_fault), len(reviews)))]
    reviews += ["猫很喜欢，好评"] * 12
    assert sorted(map(sorted, discover_complaints(reviews).values())) == expected


def test_unknown_word_that_occurs_in_praise_is_no_complaint():
    reviews = ["冻干很多", "里面有冻干", "冻干非常棒，很满意"] * 8
    assert discover_complaints(reviews) == {}


def test_unknown_word_that_is_often_negated_is_a_complaint():
    reviews = ["吃了有点软便", "很好，没有软便"] * 10
    assert list(discover_complaints(reviews).values()) == [set(range(0, 20, 2))]


def test_word_that_follows_a_subject_cue_only_in_complaints_is_a_theme():
    reviews = ["This salt is awful", "Way too salty"] * 5 + ["Lovely crunchy texture, great value"] * 40
    assert list(discover_complaints(reviews).values()) == [set(range(10))]


def test_name_omits_words_that_only_one_review_has():
    endings = ["on my carpet", "during breakfast", "near the handle", "from the spout", "onto the counter"]
    [name] = discover_complaints([f"It leaks {ending}, awful" for ending in endings] + ["It leaks"] * 5)
    assert name == "leaks"


@pytest.mark.parametrize("verdicts", [VERDICTS, ["差评", "太差了，非常失望", "垃圾东西，千万别买", "真的很不好"]])
def test_bare_verdicts_are_complaints_without_a_theme(verdicts):
    theme_set = discover_themes(verdicts * 10)
    assert theme_set.themes == ()
    assert assign_themes(verdicts, theme_set).has_complaint.all()


def test_verdict_on_the_product_name_is_not_a_theme():
    verdicts = [
        "This blender is terrible.",
        "Worst blender ever.",
        "Do not buy this blender.",
        "Awful blender.",
    ]
    assert discover_complaints(verdicts * 10) == {}


def test_site_prefix_is_neither_a_theme_nor_part_of_a_clause():
    reviews = [f"{day}天后补充：{text}" for day in range(2, 8) for text in ("发霉了，垃圾", "太差了")]
    theme_set = discover_themes(reviews)
    matches = assign_themes(reviews, theme_set)
    assert [theme.name for theme in theme_set.themes] == ["发霉"]
    assert {reviews[row][start:end] for row, start, end in zip(*matches[:1], *matches[2:4], strict=True)} == {"发霉了"}


def test_praise_under_template_headings_is_no_complaint():
    reviews = [
        "外形外观：很好看\n待机时间：非常长",
        "待机时间：很长\n运行速度：很快",
        "不错，待机时间很长，屏幕清晰",
    ] * 3
    assert not assign_themes(reviews, discover_themes(reviews)).has_complaint.any()


def test_complaint_in_two_reviews_of_a_tiny_file_is_a_theme():
    reviews = ["Awful street noise all night", "The room was far too noisy", "Lovely breakfast"]
    assert list(discover_complaints(reviews).values()) == [{0, 1}]


def test_complaint_about_a_verb_is_named_by_it():
    reviews = [
        "It will not scan.",
        "I cannot scan from my phone.",
        "Scanning always fails.",
        "Too many adverts.",
    ]
    [(name, rows)] = discover_complaints(reviews).items()
    assert "scan" in name.lower()
    assert rows == {0, 1, 2}


def test_cons_column_makes_a_bare_noun_a_complaint():
    rows = [["The garden", "The parking"], ["Garden", "Parking"], ["The garden", "No Negative"]]
    batch = ReviewColumns({0: Role.PROS, 1: Role.CONS}).read_batch(rows)
    sampler = ReviewSampler()
    sampler.add(batch)
    theme_set = discover_themes(sampler.get_sample())
    assert list(get_theme_rows(batch, theme_set).values()) == [{0, 1}]
    assert list(get_theme_rows(batch, theme_set, "positive").values()) == [{0, 1, 2}]


@pytest.mark.parametrize("reviews", [[], [""], ["此用户没有填写评价", "NULL", "!!!", "👍", "：", "\ud800"] * 3])
def test_rows_without_a_review_have_no_theme_or_complaint(reviews):
    assert discover_themes(reviews).themes == ()
    matches = assign_themes(reviews, discover_themes(make_kettle_reviews()[0]))
    assert (len(matches.rows), matches.has_complaint.tolist()) == (0, [False] * len(reviews))


def test_names_and_examples_omit_personal_data():
    reviews = ["漏水严重请打13800138000", "漏水严重请联系a@example.com", "漏水严重"] * 3
    [theme] = discover_themes(reviews).themes
    assert not any(mark in text for text in (theme.name, *theme.examples) for mark in ("138", "@"))


def test_review_has_each_of_its_themes_once():
    theme_set = discover_themes(make_kettle_reviews()[0])
    matches = assign_themes(["It leaks badly. It is too loud. It leaked again, awful."], theme_set)
    assert len(matches.theme_indices) == len(set(matches.theme_indices)) == 2


def test_results_do_not_depend_on_threads_or_batches(monkeypatch):
    reviews, _ = make_kettle_reviews()
    monkeypatch.setenv("BAOBIAN_THREADS", "1")
    theme_set = discover_themes(reviews)
    expected = assign_themes(reviews, theme_set)
    monkeypatch.setenv("BAOBIAN_THREADS", "3")
    monkeypatch.setattr(assignment, "CHUNK_CHARACTERS", 50)
    assert discover_themes(reviews) == theme_set
    assert all(map(np.array_equal, assign_themes(reviews, theme_set), expected, strict=True))


@pytest.mark.parametrize("limit", [("MAX_SAMPLE_REVIEWS", 100), ("MAX_SAMPLE_CHARACTERS", 400)])
def test_sample_is_bounded_uniform_and_independent_of_batch_size(monkeypatch, limit):
    monkeypatch.setattr(sampling, *limit)
    reviews, samples = [f"{row:04}" for row in range(5000)], []
    for batch_size in (7, 5000):
        sampler = ReviewSampler()
        for start in range(0, len(reviews), batch_size):
            sampler.add(reviews[start : start + batch_size])
        samples.append(sampler.get_sample().full_texts)
    assert samples[0] == samples[1]
    assert len(samples[0]) == 100
    assert 35 <= sum(text < "2500" for text in samples[0]) <= 65


def test_linkage_of_unweighted_points_equals_scipy():
    points = normalize_rows(np.random.default_rng(0).normal(size=(200, 6)).astype(np.float32))
    expected = fcluster(linkage(points, "average", "cosine"), 0.55, "distance")
    labels = _link_points(points, np.ones(len(points), np.float32), 0.45)
    assert np.array_equal(labels[:, None] == labels, expected[:, None] == expected)
