"""False and missed alarms of `baobian report`, on simulated shops whose reviews the bundled model reads."""

import argparse
import random
from collections import Counter

import baobian
from baobian.insight.report import Report, build_report
from baobian.tables.table import Table
from baobian.utils.logging import suppress_logging
from benchmarks.reporting import Row, parse_arguments, print_table

_PRODUCTS, _REVIEWS_PER_CELL = [f"Product {letter}" for letter in "ABCDE"], 100
_MONTH_COUNTS = 12, 6, 36  # The report selects months, weeks and quarters for these.
_BASE_RATE, _FAULT_RATE = 0.1, 0.4
# Each complaint is one theme, in several wordings.
_COMPLAINTS = {
    "en": [
        ["The fan is far too noisy", "Terrible noise all night", "It is very noisy"],
        ["It leaks water on the floor", "Water leaks badly from the back", "It started leaking water"],
        ["The remote control is broken", "The remote does not work", "Useless remote control"],
        ["Delivery was very late", "Terribly slow delivery", "The delivery was delayed for weeks"],
    ],
    "zh": [
        ["噪音太大了", "晚上噪音很大，吵死了", "噪音大得睡不着"],
        ["漏水严重", "用了两天就漏水", "一直漏水"],
        ["遥控器是坏的", "遥控器失灵", "遥控器不能用"],
        ["物流太慢了", "物流很慢，等了十天", "物流特别慢"],
    ],
}
_PRAISE = {
    "en": ["Cools the room quickly", "Great value for the price", "Beautiful design", "Easy to install"],
    "zh": ["制冷效果很好", "价格很实惠", "外观很漂亮", "安装师傅很专业"],
}


def simulate_report(seed: int, has_fault: bool) -> tuple[Report, str, str, set[int]]:
    """Return a report, and the product, the month and the one-based rows of the fault if one is planted."""
    generator, language = random.Random(seed), ("en", "zh")[seed % 2]
    complaints = _COMPLAINTS[language]
    months = [f"{2022 + index // 12}-{index % 12 + 1:02}" for index in range(_MONTH_COUNTS[seed % 3])]
    fault_cell, fault = (generator.choice(_PRODUCTS), generator.choice(months)), generator.choice(complaints)
    rows, fault_rows = [], set()
    for cell in ((product, month) for month in months for product in _PRODUCTS):
        for _ in range(_REVIEWS_PER_CELL):
            draw, wordings = generator.random(), _PRAISE[language]
            if draw < _BASE_RATE:
                wordings = generator.choice(complaints)
            elif has_fault and cell == fault_cell and draw < _FAULT_RATE:
                wordings = fault
            day = f"{cell[1]}-{generator.randint(1, 28):02}"
            rows.append([f"order-{len(rows)}", cell[0], day, generator.choice(wordings)])
            if wordings is fault:
                fault_rows.add(len(rows))
    table = Table("simulated.csv", ["order_id", "product", "date", "review"], iter([rows]))
    with suppress_logging():
        report = build_report(table, baobian.load(), skip_json_sections=has_fault)
    return report, *fault_cell, fault_rows


def has_alarm(report: Report) -> bool:
    """Return whether `report` claims any change, outlier, spike or concentration."""
    trend = report.trend
    changes = [item.change for item in (trend, *report.groups, *report.themes, *report.aspects)]
    return bool(
        any(change and change.verdict != "unclear" for change in changes)
        or any(group.stands_out for group in report.groups)
        or any(theme.concentrated_in for theme in report.themes)
        or trend.peak
        or trend.spikes
        or trend.mix_shift
    )


def _measure_rows(seed_count: int) -> list[Row]:
    counts = Counter[str]()
    for seed in range(seed_count):
        counts["Nothing planted: any alarm"] += has_alarm(simulate_report(seed, has_fault=False)[0])
        report, product, month, fault_rows = simulate_report(seed, has_fault=True)
        spikes = [spike for spike in report.trend.spikes[:1] if (spike.group, spike.period) == (product, month)]
        themes = [report.themes[rise.theme] for spike in spikes for rise in spike.rising_themes[:1]]
        counts["Planted fault: product and month named"] += bool(spikes)
        counts["Planted fault: product, month and theme named"] += any(
            len(fault_rows.intersection(theme.rows)) >= 0.8 * theme.review_count for theme in themes
        )
    return [[name, f"{count} of {seed_count}", 100 * count / seed_count] for name, count in counts.items()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=200)
    rows = _measure_rows(parse_arguments(parser).seeds)
    print_table("Alarms in simulated reports", ["Outcome", "Reports", "%"], rows, "report_alarms")


if __name__ == "__main__":
    main()
