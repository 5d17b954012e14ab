import pytest

from baobian import BaobianError
from baobian.methods.registry import get_method_class, get_methods_in_tier, group_settings_by_method


def test_get_method_class_lists_choices_for_unknown_name():
    with pytest.raises(BaobianError, match=r"'svm'.*linear, tfidf"):
        get_method_class("svm")


def test_get_methods_in_tier_returns_default_comparison_methods():
    assert get_methods_in_tier("always") == ["linear", "tfidf", "doc2vec", "auto"]
    assert get_methods_in_tier("small_data") == ["lstm", "ensemble"]


def test_group_settings_by_method_removes_only_first_prefix():
    settings = {"linear.epochs": 2, "ensemble.lstm.epochs": 3}
    expected = {"linear": {"epochs": 2}, "ensemble": {"lstm.epochs": 3}, "tfidf": {}}
    assert group_settings_by_method(settings, list(expected)) == expected
