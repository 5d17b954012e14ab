import csv
import json
import random

import numpy as np
import pytest
from reviews import make_reviews

from baobian import BaobianError
from baobian.cli.app import app
from baobian.insight import audit as audit_module
from baobian.insight import label_errors
from baobian.insight.audit import audit
from baobian.methods import compact
from baobian.tables import limits
from baobian.text import batch as batch_module


def make_distinct_reviews(count, **options):
    texts, labels = make_reviews(count, **options)
    return [f"{text} n{index}" for index, text in enumerate(texts)], labels


def test_audit_ranks_flipped_labels_first_and_suggests_true_label():
    texts, labels = make_distinct_reviews(900)
    true_labels = {row: labels[row] for row in random.Random(0).sample(range(900), 45)}
    for row, label in true_labels.items():
        labels[row] = "negative" if label == "positive" else "positive"
    issues = audit(texts, labels).doubts
    assert {issue.row: issue.suggested for issue in issues[:45]} == true_labels
    assert {issue.problem for issue in issues} == {"suspect_label"}
    assert [issue.probability for issue in issues] == sorted(issue.probability for issue in issues)


def test_audit_finds_flipped_labels_of_sentiment_words_that_occur_once():
    words = {
        "good": "superb wonderful fantastic perfect amazing brilliant delightful outstanding lovely awesome "
        "marvelous terrific fabulous gorgeous excellent impressive 完美 超赞 喜欢 满意 优秀 漂亮",
        "bad": "horrible terrible useless dreadful disgusting broken defective rubbish worthless pathetic "
        "lousy atrocious disappointing garbage awful worst 垃圾 失望 糟糕 恶心 差劲 后悔",
    }
    texts, labels = map(list, zip(*((word, label) for label in words for word in words[label].split()), strict=True))
    labels[0], labels[-1] = labels[-1], labels[0]
    assert {issue.row for issue in audit(texts, labels).doubts[:2]} == {0, len(texts) - 1}


def test_audit_finds_flipped_labels_that_are_unrelated_to_sentiment():
    texts, _ = make_distinct_reviews(900)
    classes = np.random.default_rng(0).integers(0, 3, len(texts))
    texts = [f"{text} {('zqxa', 'zqxb', 'zqxc')[index]}" for text, index in zip(texts, classes, strict=True)]
    classes[:20] = (classes[:20] + 1) % 3
    assert {issue.row for issue in audit(texts, classes).doubts} == set(range(20))


def test_audit_of_large_input_tokenizes_in_blocks_and_finds_same_issues(monkeypatch):
    texts, labels = make_distinct_reviews(900)
    labels[:20] = ["negative" if label == "positive" else "positive" for label in labels[:20]]
    arguments = ["", *texts, texts[50]], [labels[0], *labels, labels[50]], texts[100:700]
    expected = audit(*arguments)
    block_size, character_counts, tokenize_texts = 2000, [], batch_module.tokenize_texts

    def record_character_count(strings):
        character_counts.append(sum(map(len, strings)))
        return tokenize_texts(strings)

    monkeypatch.setattr(batch_module, "tokenize_texts", record_character_count)
    monkeypatch.setattr(compact, "_MAX_REFIT_ROWS", 300)
    monkeypatch.setattr(audit_module, "_MAX_BATCH_CHARACTERS", block_size)
    for module in (label_errors, compact):
        monkeypatch.setattr(module, "CHUNK_TOKENS", 200)
    result = audit(*arguments)
    assert max(character_counts) < 2 * block_size < sum(map(len, texts)) / 3
    assert result.problems["suspect_label"] == 20
    assert {(issue.row, issue.problem, issue.suggested, issue.same_as) for issue in result.doubts} == {
        (issue.row, issue.problem, issue.suggested, issue.same_as) for issue in expected.doubts
    }


def test_audit_command_writes_flagged_rows_of_several_batches_with_their_json_types(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_ROWS", 100)
    texts, labels = make_distinct_reviews(900)
    records = [{"id": row, "tags": [1.5], "text": texts[row], "label": labels[row]} for row in range(len(texts))]
    for row in (3, 890):
        records[row]["label"] = "negative" if labels[row] == "positive" else "positive"
    path, output = tmp_path / "train.jsonl", tmp_path / "issues.jsonl"
    path.write_text("\n".join(map(json.dumps, records)), "utf-8")
    app(["audit", str(path), "-o", str(output)], standalone_mode=False)
    written = sorted(map(json.loads, output.read_text("utf-8").splitlines()), key=lambda record: record["id"])
    assert [{key: record[key] for key in records[0]} for record in written] == [records[3], records[890]]


def test_audit_reports_no_issue_for_clean_data():
    assert audit(*make_distinct_reviews(300)).doubts == []


def test_audit_assigns_most_severe_problem_to_each_row():
    texts, labels = make_distinct_reviews(300)
    extra_rows = [
        ("", "positive", "empty"),
        ("", "negative", "empty"),
        ("此用户未填写评价内容", "positive", "placeholder"),
        ("很好 满意 first", "positive", "conflict"),
        ("很好，满意 FIRST!", "Positive ", "duplicate"),
        ("很好 满意 first", "negative", "conflict"),
        ("太差 退货 second", "negative", "leak"),
        ("太差 退货 second", None, "leak"),
        ("no label here", None, None),
    ]
    test = ["new", "", "太差，退货。second", "此用户未填写评价内容"]
    result = audit(texts + [row[0] for row in extra_rows], labels + [row[1] for row in extra_rows], test)
    issues = {issue.row - 300: issue for issue in result.doubts}
    assert {row: issue.problem for row, issue in issues.items()} == {
        row: problem for row, (_, _, problem) in enumerate(extra_rows) if problem
    }
    assert (issues[5].suggested, issues[5].same_as, issues[4].same_as, issues[6].same_as) == (
        "positive",
        303,
        303,
        2,
    )
    assert result.doubts[0] is issues[5]
    assert (result.test, result.unlabelled) == ({"rows": 4, "leaked": 1}, 2)


def test_audit_resolves_conflict_by_majority_then_by_probability():
    texts, labels = make_distinct_reviews(300)
    result = audit(
        texts + ["great love"] * 3 + ["awful broken"] * 2,
        [*labels, "neutral", "neutral", "positive", "positive", "negative"],
    )
    assert {issue.row - 300: issue.suggested for issue in result.doubts if issue.problem == "conflict"} == {
        0: "neutral",
        2: "neutral",
        3: "negative",
        4: "negative",
    }


def test_audit_reports_misspelled_label_as_rare_class():
    texts, labels = make_distinct_reviews(300)
    result = audit([*texts, "great excellent"], [*labels, "postive"])
    assert result.rare_classes == result.unjudged_classes == ["postive"]
    assert result.classes["postive"] == 1


def test_audit_preserves_integer_label_type():
    texts, labels = make_distinct_reviews(200, classes=("negative", "positive"))
    integer_labels = [int(label == "positive") for label in labels]
    integer_labels[7] = 1 - integer_labels[7]
    (issue,) = audit(texts, integer_labels).doubts
    assert (issue.row, issue.label, issue.suggested) == (7, integer_labels[7], 1 - integer_labels[7])


def test_audit_command_writes_original_columns_of_flagged_rows(tmp_path, capsys):
    texts, labels = make_distinct_reviews(300)
    rows = [[f"{row:04}", text, label, "mine"] for row, (text, label) in enumerate(zip(texts, labels, strict=True))]
    rows[5][1:3] = "很好 满意 推荐", "negative"
    train, test, output = (tmp_path / name for name in ("train.csv", "test.csv", "doubts.csv"))
    with train.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows([["id", "text", "label", "problem"], *rows])
    test.write_text(f"text\n{texts[9]}\nsomething else\n", "utf-8")
    app(["audit", str(train), "--test", str(test), "-o", str(output), "--json"], standalone_mode=False)
    assert json.loads(capsys.readouterr().out)["test"] == {"rows": 2, "leaked": 1}
    header, suspect, leak = csv.reader(output.read_text("utf-8-sig").splitlines())
    assert header[3:6] == ["problem", "problem_2", "suggested"]
    assert (suspect[:6], suspect[7]) == ([*rows[5], "suspect_label", "positive"], "6")
    assert (leak[:6], leak[8]) == ([*rows[9], "leak", ""], "1")

    app(["audit", str(train)], standalone_mode=False)
    assert "很好 满意 推荐" in capsys.readouterr().out
    with pytest.raises(BaobianError, match="also an input"):
        app(["audit", str(train), "--test", str(test), "-o", str(test)], standalone_mode=False)
