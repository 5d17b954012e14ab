"""Latency of the web page's upload, table, review queue and update, in Chromium against `baobian serve`."""

import argparse
import csv
import shutil
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import Page, sync_playwright

from benchmarks.datasets import read_split
from benchmarks.reporting import parse_arguments, print_table
from benchmarks.servers import TOKEN, Server, start_baobian_server

_CORRECTION_COUNT = 100
_WAIT_FOR_PAINT = "new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)))"
_SAVE_CORRECTIONS = """async (labelByText) => {
    const { saveCorrection } = await import("./page/correction_store.js");
    for (const [text, label] of Object.entries(labelByText)) saveCorrection(text, label);
}"""


def _measure_actions(
    page: Page, server: Server, path: Path, label_by_text: dict[str, str]
) -> Iterator[tuple[str, str, str, str]]:
    """Yield the name, wall-clock seconds, server CPU seconds and page CPU seconds of each action."""
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def read_clocks() -> tuple[float, float, float]:
        metrics = {each["name"]: each["value"] for each in session.send("Performance.getMetrics")["metrics"]}
        return time.perf_counter(), sum(server.process.cpu_times()[:4]), metrics["TaskDuration"]

    def measure_action(
        name: str, action: Callable[[], object], result_selector: str = "#results"
    ) -> tuple[str, str, str, str]:
        start = read_clocks()
        action()
        page.wait_for_function(
            "(selector) => !document.querySelector(selector).hidden", arg=result_selector, polling=20
        )
        page.evaluate(_WAIT_FOR_PAINT)
        wall, server_cpu, page_cpu = (f"{end - begin:.2f}" for begin, end in zip(start, read_clocks(), strict=True))
        return name, wall, server_cpu, page_cpu

    page.goto(server.url)
    page.wait_for_selector("#file")
    yield measure_action("upload", partial(page.set_input_files, "#file", path))
    yield measure_action("filter by sentiment", partial(page.select_option, "[name=sentiment]", index=1))
    yield measure_action("search", partial(page.fill, "[name=search]", "不"))
    yield measure_action("next page", partial(page.press, "#next-page", "Enter"))
    page.evaluate(_SAVE_CORRECTIONS, label_by_text)
    yield measure_action("label a row", partial(page.press, "#queue-text", "1"))
    yield measure_action("update", partial(page.press, "#queue-text", "u"), "#effect")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory that contains the data set")
    parser.add_argument("--set", default="jd_balanced", help="a data set whose labels are polarities")
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 100_000])
    arguments = parse_arguments(parser)
    split = read_split(arguments.data / arguments.set, "train")
    rows = []
    with (
        start_baobian_server(None) as server,
        sync_playwright() as playwright,
        TemporaryDirectory() as directory,
    ):
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-gpu", "--disable-quic"]
        )
        for row_count in arguments.rows:
            # The row number makes repeated texts distinct.
            texts = [f"{text} {row}" for row, text in enumerate(islice(cycle(split.texts), row_count))]
            with (path := Path(directory, "reviews.csv")).open("w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows([["review"], *([text] for text in texts)])
            label_by_text = dict(zip(texts[:_CORRECTION_COUNT], map(str, split.labels), strict=False))
            with browser.new_context(extra_http_headers={"authorization": f"Bearer {TOKEN}"}) as context:
                context.set_default_timeout(600_000)
                results = _measure_actions(context.new_page(), server, path, label_by_text)
                rows += [[f"{row_count:,}", *result] for result in results]
    header = ["Rows", "Action", "Seconds", "Server CPU seconds", "Page CPU seconds"]
    print_table(f"The web page, with {_CORRECTION_COUNT} corrections", header, rows, "page")


if __name__ == "__main__":
    main()
