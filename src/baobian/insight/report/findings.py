"""The sentences that summarize a report, for the page and the workbook."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from markupsafe import Markup

from baobian.insight.report.groups import sort_worsening_groups
from baobian.insight.report.links import LinkBuilder
from baobian.insight.report.messages import Translator, format_percent
from baobian.insight.report.schema import Highest, Quote, ReportData, Spike, ThemeRise, ThemeShare, Trend
from baobian.insight.report.significance import MIN_RANKED_REVIEW_COUNT, compute_excess_count
from baobian.stats.proportions import Proportion
from baobian.tables.polarity import NEGATIVE, POSITIVE

_MAX_HEADLINE_CHANGE_COUNT = 3
_MIN_SPIKE_FRACTION = 0.8  # Of a worsening group's excess negative reviews.
_WARNING_NOTICES = {"unfamiliar", "unsure", "disagrees", "few"}


class Statement(NamedTuple):
    """A paragraph, and the quotes that illustrate it."""

    text: Markup
    quotes: Sequence[Quote] = ()


class Finding(NamedTuple):
    """A question and its answer. `section` is the id of the page section with the evidence."""

    section: str
    question: Markup
    statements: list[Statement]


class FindingWriter:
    """Writes the summary of `report` in the language of `translate`, with links built by `link`."""

    def __init__(self, report: ReportData, translate: Translator, link: LinkBuilder) -> None:
        self._report, self._translate, self._link = report, translate, link
        self._negative = report.shares.get(NEGATIVE)

    def write_findings(self, is_complete: bool = False) -> list[Finding]:
        """Return the questions that the report can answer, with only the largest changes unless `is_complete`."""
        report, changes = self._report, self.write_changes()
        if len(changes) > _MAX_HEADLINE_CHANGE_COUNT and not is_complete:
            remainder = self._translate("more_changes", count=len(changes) - _MAX_HEADLINE_CHANGE_COUNT)
            changes[_MAX_HEADLINE_CHANGE_COUNT:] = [Statement(Markup('<a href="#changes">{}</a>').format(remainder))]
        answers = {
            ("complaints", "complaints"): self._write_themes(NEGATIVE, 5),
            ("trend", "trend"): self._write_trend(report.trend) if report.trend else [],
            ("trend", "changes"): changes or self._write_absence_of_changes(),
            ("groups", "worst"): self._write_worst_group(report.worst_group) if report.worst_group else [],
            ("strengths", "strengths"): self._write_themes(POSITIVE, 3),
            ("answer", "answer"): self._write_urgent_reviews(),
            ("trust", "reliability"): self._write_reliability(),
        }
        findings = [
            Finding(section, self._translate(f"question_{name}"), list(statements))
            for (section, name), statements in answers.items()
        ]
        return [finding for finding in findings if finding.statements]

    def write_changes(self) -> list[Statement]:
        """Describe every worsening group and every spike, by descending number of excess negative reviews."""
        if not (trend := self._report.trend):
            return []
        ranked = []
        spikes, recent_from = list(trend.spikes), trend.recent_from or ""
        for group, change in sort_worsening_groups(self._report.groups):
            filters: dict[str, Any] = {"group": group.name, "start": recent_from}
            excess_count = compute_excess_count(change.recent, change.earlier)
            recent_spikes = [spike for spike in spikes if spike.group == group.name and spike.end >= recent_from]
            # A spike that accounts for the group's rise dates it more precisely.
            if any(
                compute_excess_count(spike.negative, spike.others) >= _MIN_SPIKE_FRACTION * excess_count
                for spike in recent_spikes
            ):
                continue
            text = self._translate(
                "group_worse",
                name=self._format_name(group.name),
                since=recent_from,
                recent=self._format_rate(change.recent, **filters),
                earlier=change.earlier,
            ) + self._format_rises(group.rising_themes, **filters)
            for spike in recent_spikes:
                spikes.remove(spike)
                rate = self._format_rate(spike.negative, group=group.name, start=spike.start, end=spike.end)
                text += self._translate("spike_within", period=spike.period, rate=rate)
            ranked.append((excess_count, Statement(text, group.quotes[:1])))
        ranked += [(compute_excess_count(spike.negative, spike.others), self._write_spike(spike)) for spike in spikes]
        return [statement for _, statement in sorted(ranked, key=lambda pair: -pair[0])]

    def _write_spike(self, spike: Spike) -> Statement:
        filters: dict[str, Any] = {"group": spike.group, "start": spike.start, "end": spike.end}
        text = self._translate(
            "spike",
            name=self._format_name(spike.group or self._translate("all_reviews")),
            period=spike.period,
            rate=self._format_rate(spike.negative, **filters),
            others=spike.others,
        )
        return Statement(text + self._format_rises(spike.rising_themes, **filters), spike.quotes[:1])

    def _write_absence_of_changes(self) -> Iterator[Statement]:
        groups = self._report.groups
        changes = [(group.name, group.change) for group in groups if group.change]
        if len(groups) < 2 or not changes:
            return
        text = self._translate("no_clear_rise", column=self._translate.format_group_column(self._report))
        name, change = max(changes, key=lambda pair: pair[1].recent.share - pair[1].earlier.share)
        if change.recent.share > change.earlier.share and format_percent(change.recent) != format_percent(
            change.earlier
        ):
            text += self._translate(
                "largest_rise", name=self._format_name(name), earlier=change.earlier, recent=change.recent
            )
        if len(changes) < len(groups):
            text += self._translate("uncompared", count=len(groups) - len(changes), total=len(groups))
        yield Statement(text)

    def _write_trend(self, trend: Trend) -> Iterator[Statement]:
        translate = self._translate
        if change := trend.change:
            verdict = change.verdict
            if trend.mix_shift:
                verdict += "_mix" if trend.within_groups is not None or verdict == "unclear" else ""
            text = translate(f"trend_{verdict}") + translate(
                "trend_rates",
                since=trend.recent_from,
                recent=self._format_rate(change.recent, start=trend.recent_from),
                earlier=change.earlier,
            )
            if shift := trend.mix_shift:
                text += translate(
                    "mix_shift",
                    name=self._format_name(shift.group),
                    earlier=shift.earlier,
                    recent=shift.recent,
                    negative=shift.negative,
                )
                if trend.within_groups is not None:
                    text += translate(
                        "within_groups",
                        column=translate.format_group_column(self._report),
                        points=f"{100 * trend.within_groups:+.1f}".replace("-", "−"),
                    )
            yield Statement(text + self._format_rises(trend.rising_themes, start=trend.recent_from))
        # Beside a clear rise, a highest period that may be chance would only confuse.
        is_worse = change is not None and change.verdict == "worse"
        if (
            (highest := trend.highest)
            and (len(trend.periods) > 2 or not change)
            and (highest.stands_out or not is_worse)
        ):
            yield self._write_highest_period(trend, highest)

    def _write_highest_period(self, trend: Trend, highest: Highest) -> Statement:
        periods = {period.name: period for period in trend.periods}

        def describe_period(name: str) -> dict[str, Markup]:
            period, title = (
                periods[name],
                self._translate("week_of", date=name) if trend.unit == "week" else name,
            )
            rate = self._format_rate(period.shares[NEGATIVE], start=period.start, end=period.end)
            return {"name": Markup("<b class=nowrap>{}</b>").format(title), "rate": rate}

        period = periods[highest.name]
        explanation = self._format_rises(
            trend.peak.rising_themes if trend.peak else [], start=period.start, end=period.end
        )
        return Statement(self._format_highest(highest, "period", explanation, describe_period))

    def _write_worst_group(self, worst: Highest) -> Iterator[Statement]:
        groups = {group.name: group for group in self._report.groups}

        def describe_group(name: str) -> dict[str, Markup]:
            return {
                "name": self._format_name(name),
                "rate": self._format_rate(groups[name].shares[NEGATIVE], group=name),
            }

        complaints = [
            share
            for share in groups[worst.name].themes
            if self._report.themes[share.theme].sentiment == NEGATIVE and share.reviews.count > 1
        ]
        explanation = Markup()
        if complaints:
            explanation = self._translate(
                "top_complaints_sentence", themes=self._format_themes(complaints[:2], group=worst.name)
            )
        yield Statement(self._format_highest(worst, "group", explanation, describe_group))

    def _write_themes(self, sentiment: str, max_count: int) -> Iterator[Statement]:
        themes = [
            (index, theme)
            for index, theme in enumerate(self._report.themes)
            if theme.sentiment == sentiment and theme.review_count
        ]
        if themes:
            shares = [ThemeShare(index, theme.name, theme.share) for index, theme in themes[:max_count]]
            yield Statement(self._format_themes(shares) + self._translate("full_stop"))
        if new_shares := [ThemeShare(index, theme.name, theme.share) for index, theme in themes if theme.new]:
            yield Statement(self._translate("new_themes", themes=self._format_themes(new_shares[:max_count])))

    def _write_urgent_reviews(self) -> Iterator[Statement]:
        if reviews := self._report.to_answer:
            text = self._translate("answer_count", count=len(reviews))
            if safety_count := sum("safety" in review.reasons for review in reviews):
                text += self._translate("answer_safety", count=safety_count)
            yield Statement(text)

    def _write_reliability(self) -> Iterator[Statement]:
        report, translate = self._report, self._translate
        text = translate("reliability_warning") if _WARNING_NOTICES & set(report.notices) else Markup()
        if (stars := report.stars) and stars.opposite.total:
            opposite = stars.opposite
            text += translate(
                "reliability_ratings",
                share=opposite,
                count=opposite.count,
                total=opposite.total,
                low=stars.low,
            )
        else:
            text += translate("reliability_no_ratings")
        if report.rows > report.reviews:
            text += translate("reliability_excluded", count=report.rows - report.reviews)
        yield Statement(text)

    def _format_highest(
        self, highest: Highest, kind: str, explanation: Markup, describe: Callable[[str], dict[str, Markup]]
    ) -> Markup:
        """Describe `highest`, and any smaller group or period whose rate is higher.

        `describe` returns the formatted `name` and `rate` of a group or period.
        """
        translate, higher = self._translate, highest.higher
        key = "stands_out" if highest.stands_out else "highest_ranked" if higher else "highest"
        text = translate(
            f"{kind}_{key}", overall=self._negative, minimum=MIN_RANKED_REVIEW_COUNT, **describe(highest.name)
        )
        text += explanation if highest.stands_out else translate("gap_unclear")
        if higher:
            text += translate(f"{kind}_higher", count=len(higher), **describe(higher[0]))
        return text

    def _format_name(self, name: str) -> Markup:
        return Markup("<b><bdi>{}</bdi></b>").format(name)

    def _format_rate(self, rate: Proportion, **filters: Any) -> Markup:
        text = self._translate("rate", share=rate, count=rate.count, total=rate.total)
        return self._link(text, rate.count, label=NEGATIVE, **filters)

    def _format_themes(self, shares: Sequence[ThemeShare], **filters: Any) -> Markup:
        items = []
        for share in shares:
            name = self._link(self._format_name(share.name), share.reviews.count, theme=share.theme, **filters)
            values: dict[str, Any] = {"name": name, "count": share.reviews.count, "share": share.reviews}
            if isinstance(share, ThemeRise):
                items.append(self._translate("theme_rise", baseline=share.baseline, **values))
            else:
                items.append(self._translate("theme_share", **values))
        return self._translate("comma").join(items)

    def _format_rises(self, rises: list[ThemeRise], **filters: Any) -> Markup:
        return self._translate("rises", themes=self._format_themes(rises, **filters)) if rises else Markup()
