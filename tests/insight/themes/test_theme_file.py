import json

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from theme_reviews import get_theme_rows, make_kettle_reviews

from baobian import BaobianError
from baobian.insight.themes.assignment import assign_themes
from baobian.insight.themes.discovery import discover_themes
from baobian.insight.themes.theme_file import load_themes, save_themes

REVIEWS, ROWS = make_kettle_reviews(["leak", "noise"])
VALID_THEME = '[[theme]]\nname = "Leaks"\nsentiment = "negative"\nprototypes = ["leak"]\n'


@pytest.fixture(scope="module")
def theme_set():
    return discover_themes(REVIEWS)


@pytest.fixture
def path(theme_set, tmp_path):
    save_themes(theme_set, tmp_path / "themes.toml")
    return tmp_path / "themes.toml"


def edit_file(path, old, new):
    path.write_text(path.read_text("utf-8-sig").replace(old, new, 1), "utf-8-sig", newline="\r\n")


def test_saved_set_loads_unchanged_and_has_nothing_new_in_its_own_file(theme_set, path):
    assert load_themes(path) == theme_set
    assert discover_themes(REVIEWS, load_themes(path)) == theme_set


def test_saving_replaces_a_theme_file_only_with_overwrite(theme_set, path):
    edit_file(path, "drop = false", "drop = true")
    with pytest.raises(BaobianError, match="overwrite"):
        save_themes(theme_set, path)
    assert load_themes(path).dropped_themes
    save_themes(theme_set, path, overwrite=True)
    assert load_themes(path) == theme_set


def test_themes_renamed_alike_are_merged(theme_set, path):
    for theme in theme_set.themes[:2]:
        edit_file(path, f'name = "{theme.name}"', 'name = "故障"')
    assert get_theme_rows(REVIEWS, discover_themes(REVIEWS, load_themes(path))) == {
        "故障": ROWS["leak"] | ROWS["noise"]
    }


def test_dropped_theme_is_not_rediscovered_and_stays_dropped_when_saved(theme_set, path):
    edit_file(path, "\ndrop = false", "\ndrop = true")
    applied = discover_themes(REVIEWS, load_themes(path))
    assert applied.themes == theme_set.themes[1:]
    save_themes(applied, path, overwrite=True)
    assert load_themes(path).dropped_themes == theme_set.themes[:1]


def test_only_an_unseen_complaint_is_new_in_a_later_export(path):
    reviews, rows = make_kettle_reviews(seed=1)
    applied = discover_themes(reviews, load_themes(path))
    [new_theme] = [theme for theme in applied.themes if theme.is_new]
    assert get_theme_rows(reviews, applied)[new_theme.name] == rows["rust"]


def test_theme_written_without_weights_is_applied(path):
    path.write_text(VALID_THEME, "utf-8")
    assert get_theme_rows(REVIEWS, discover_themes(REVIEWS, load_themes(path)))["Leaks"] == ROWS["leak"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (VALID_THEME.replace('"Leaks"', "“Leaks”"), "straight quotes"),
        (VALID_THEME.replace("negative", "bad"), "negative or positive"),
        (VALID_THEME.replace('"Leaks"', '"a; b"'), "separates themes"),
        (VALID_THEME.replace('["leak"]', '"leak"'), "a list of strings"),
        (VALID_THEME.replace('["leak"]', '["terrible"]'), "no known word"),
        (VALID_THEME.replace('name = "Leaks"', ""), "has no name"),
        (VALID_THEME.replace("[[theme]]", "[theme]"), "must start with"),
        (VALID_THEME + 'drop = "yes"', "true or false"),
        (VALID_THEME + "dorp = true", "unknown key 'dorp'"),
        (VALID_THEME + VALID_THEME.replace("negative", "positive"), "both named"),
        ("format = 2", "Upgrade"),
        ('battery = ["battery"]', "Check that it is a theme file"),
        ("term_factors = 3", "term_factors"),
    ],
)
def test_invalid_file_is_rejected_with_its_path_and_cause(path, content, message):
    path.write_text(content, "utf-8")
    with pytest.raises(BaobianError, match=f"themes.toml.*{message}"):
        load_themes(path)


def assert_rejected_or_round_trips(path):
    """Assert that `path` raises only BaobianError, or else can be applied, saved and loaded with the same result."""
    try:
        loaded = load_themes(path)
    except BaobianError as error:
        assert path.name in str(error)
        return
    matches = assign_themes(REVIEWS, loaded)
    assert np.isfinite(matches.similarities).all()
    assert {theme.name for theme in loaded.themes} <= {theme.name for theme in discover_themes(REVIEWS, loaded).themes}
    save_themes(loaded, path, overwrite=True)
    reloaded = load_themes(path)
    assert [theme.name for theme in reloaded.themes] == [theme.name for theme in loaded.themes]
    assert np.array_equal(assign_themes(REVIEWS, reloaded).rows, matches.rows)


TERM_LISTS = st.lists(
    st.sampled_from(
        ["leak", "漏水", "loud", "!leak", "terrible", " ", " 0", " 999999", " 0.00001", " -1", ",", "，", '"', "\\"]
    )
    | st.text(max_size=2),
    max_size=6,
).map("".join)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(name=st.text(max_size=6), prototype=TERM_LISTS, factors=TERM_LISTS)
@example(name="\x7f", prototype=" 0.00001", factors='"""')
@example(name="Leaks", prototype=" 0.00001, loud 0.00001", factors="\\")
def test_theme_with_arbitrary_values_is_rejected_or_round_trips(tmp_path_factory, name, prototype, factors):
    name, prototype, factors = (
        json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f") for text in (name, f"leak{prototype}", factors)
    )
    path = tmp_path_factory.mktemp("values") / "themes.toml"
    theme = VALID_THEME.replace('["leak"]', f"[{prototype}]").replace('"Leaks"', name)
    path.write_text(f"{theme}[term_factors]\nnegative = {factors}\n", "utf-8")
    assert_rejected_or_round_trips(path)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.floats(0, 1), st.integers(0, 12), st.binary(max_size=3)), min_size=1, max_size=3))
def test_file_with_corrupted_bytes_is_rejected_or_round_trips(theme_set, tmp_path_factory, edits):
    save_themes(theme_set, path := tmp_path_factory.mktemp("bytes") / "themes.toml")
    data = bytearray(path.read_bytes())
    for relative_offset, deleted_count, inserted in edits:
        offset = int(relative_offset * len(data))
        data[offset : offset + deleted_count] = inserted
    path.write_bytes(data)
    assert_rejected_or_round_trips(path)
