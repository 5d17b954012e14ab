import pytest

from baobian.tables import limits
from baobian.utils.errors import BaobianError

FIRST_RECORD, SECOND_RECORD = (
    '{"id": 123456789012345678901, "text": "好"}',
    '{"text": "差", "tags": {"a": [1, null]}}',
)
EXPECTED_ROWS = [["id", "text", "tags"], [123456789012345678901, "好", None], [None, "差", {"a": [1, None]}]]


@pytest.mark.parametrize("name", ["a.json", "a.jsonl", "a.txt"])
@pytest.mark.parametrize(
    "content", [f"{FIRST_RECORD}\n\n{SECOND_RECORD}\n", f"\ufeff[\n{FIRST_RECORD},\r\n{SECOND_RECORD}]"]
)
def test_read_json_detects_lines_and_arrays_regardless_of_extension(read_rows, name, content):
    assert read_rows(content, name) == EXPECTED_ROWS


def test_read_json_extracts_list_from_wrapper_object(read_rows):
    assert read_rows(f'{{"count": 2, "reviews": [{FIRST_RECORD}, {SECOND_RECORD}]}}', "a.json") == EXPECTED_ROWS


def test_read_json_accepts_single_record_and_strings(read_rows):
    assert read_rows('{"text": "好", "tags": ["a"]}', "a.json") == [["text", "tags"], ["好", ["a"]]]
    assert read_rows('["好", "差"]', "a.json") == read_rows('"好"\n"差"\n', "a.jsonl") == [["text"], ["好"], ["差"]]


def test_read_json_includes_key_that_first_appears_on_last_line(read_rows, small_blocks):
    table = read_rows(f"{FIRST_RECORD}\n" * 3000 + SECOND_RECORD, "a.jsonl")
    assert [*table[:2], table[-1]] == EXPECTED_ROWS
    assert len(table) == 3002


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", f"{FIRST_RECORD}\n\n{SECOND_RECORD[:-9]}", "Line 3 "),
        ("a.json", f"[\n{FIRST_RECORD},\n{SECOND_RECORD[:-9]}", "Line 3 "),
        ("a.jsonl", f'{FIRST_RECORD}\n{{"text": "a", "text": "b"}}', "line 2 .* twice"),
        ("a.jsonl", f"{FIRST_RECORD}\n[1]", "Line 2 .* list"),
        ("a.jsonl", '{"a":' * 200 + "1" + "}" * 200, "nested"),
        ("a.json", "[" * 100_000, "nested"),
        ("a.json", "[" + "1" * 5000 + "]", "digits"),
        ("a.json", "[]", "empty"),
        ("a.json", "5", "single"),
    ],
    ids=lambda value: ascii(value)[-12:],
)
def test_read_json_raises_with_cause_for_invalid_input(read_rows, name, content, message):
    with pytest.raises(BaobianError, match=message):
        read_rows(content, name)


def test_read_json_rejects_array_over_character_limit(read_rows, monkeypatch):
    monkeypatch.setattr(limits, "MAX_JSON_ARRAY_CHARACTERS", 50)
    with pytest.raises(BaobianError, match="JSON Lines"):
        read_rows(f"[{FIRST_RECORD}, {SECOND_RECORD}]", "a.json")


def test_read_json_selects_list_with_text_field_among_several(read_rows):
    content = '{"tags": [{"name": "fast"}], "comments": [{"content": "Good"}]}'
    assert read_rows(content, "a.json") == [["content"], ["Good"]]
