import logging
import threading

import pytest

from baobian.utils.logging import log_info, redirect_logging, suppress_logging
from baobian.utils.parallel import map_parallel


@pytest.fixture(autouse=True)
def capture_info_level(caplog):
    caplog.set_level(logging.INFO, "baobian")


def test_log_info_names_python_keyword_in_logger_record(caplog):
    log_info("100% of rows are empty. Set {parameter}.", "text_column")
    assert caplog.messages == ["100% of rows are empty. Set `text_column`."]


def test_innermost_block_receives_message_and_logger_resumes_after_exit(caplog):
    messages = []
    with redirect_logging(messages.append):
        with suppress_logging():
            log_info("suppressed")
        log_info("Set {parameter}.", "sheet")
    log_info("logged")
    assert [message.format_parameters(str.upper) for message in messages] == ["Set SHEET."]
    assert caplog.messages == ["logged"]


def test_suppress_logging_does_not_affect_running_thread(caplog):
    is_suppressed = threading.Event()
    thread = threading.Thread(target=lambda: is_suppressed.wait(30) and log_info("other thread"))
    thread.start()
    with suppress_logging():
        is_suppressed.set()
        thread.join()
        log_info("this thread")
    assert caplog.messages == ["other thread"]


def test_redirect_logging_applies_to_pool_workers_only_inside_block(caplog, monkeypatch):
    monkeypatch.setenv("BAOBIAN_THREADS", "2")
    barrier, messages = threading.Barrier(2), []

    def log_from_both_threads(text):
        barrier.wait(30)
        log_info(text)

    with redirect_logging(messages.append):
        map_parallel(log_from_both_threads, "ab")
    map_parallel(log_from_both_threads, "cd")
    assert (sorted(messages), sorted(caplog.messages)) == (["a", "b"], ["c", "d"])
