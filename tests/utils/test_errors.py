import pickle

import pytest

from baobian import BaobianError
from baobian.utils.extras import MissingExtraError, require_extra


def format_flag(name):
    return "--" + name.replace("_", "-")


def test_error_string_names_python_keyword_and_keeps_other_braces():
    error = BaobianError("No column '{0}'. Set {parameter}.", parameter_name="text_column")
    assert str(error) == "No column '{0}'. Set `text_column`."
    assert error.message.format_parameters(format_flag) == "No column '{0}'. Set --text-column."


def test_error_with_several_parameter_names_fills_placeholders_in_order():
    error = BaobianError("Set {parameter} and {parameter}.", ("negative", "positive"))
    assert error.message.format_parameters(format_flag) == "Set --negative and --positive."


def test_error_without_parameter_name_keeps_literal_placeholder():
    assert BaobianError("No column '{parameter}'.").message.format_parameters(format_flag) == "No column '{parameter}'."


@pytest.mark.parametrize("error_type", [BaobianError, MissingExtraError])
def test_error_keeps_parameter_name_after_pickling_and_wrapping(error_type):
    restored = pickle.loads(pickle.dumps(error_type("Set {parameter}.", "encoding")))
    wrapped = BaobianError(restored.message.add_prefix("a.csv: "))
    assert type(restored) is error_type
    assert (str(wrapped), wrapped.parameter_name) == ("a.csv: Set `encoding`.", "encoding")
    assert wrapped.message.format_parameters(format_flag) == "a.csv: Set --encoding."


def test_require_extra_gives_install_commands_when_module_is_missing():
    with pytest.raises(BaobianError, match=r'pip install "\.\[heavy\]".*"baobian\[heavy\] @ git\+URL"'):
        require_extra("no_such_package", "heavy", "This")
