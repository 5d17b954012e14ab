"""The records of a report. Field names are public: they are JSON keys, attributes and template variables."""

from collections.abc import Sequence
from dataclasses import dataclass

from baobian.stats.proportions import Proportion

type ClassProportions = dict[str, Proportion]


@dataclass(frozen=True)
class Source:
    """An input file or sheet, whose data rows are numbered from `first_row`."""

    name: str
    first_row: int
    rows: int


@dataclass(frozen=True)
class Quote:
    """An excerpt of a review. `row` is the one-based index among the data rows."""

    text: str
    row: int
    group: str | None
    date: str | None
    stars: str | None


@dataclass(frozen=True)
class Change:
    """A proportion of complaints in the earlier and the recent reviews.

    Attributes:
        verdict: "worse", "better", or "unclear" if the difference is not significant. For a theme, it
            is "mix" if a change in the mix of groups explains the difference.
    """

    earlier: Proportion
    recent: Proportion
    verdict: str


@dataclass(frozen=True)
class ThemeShare:
    """The reviews of a group or period that have one theme. `theme` is its index in `ReportData.themes`."""

    theme: int
    name: str
    reviews: Proportion


@dataclass(frozen=True)
class ThemeRise(ThemeShare):
    """A complaint theme that is more frequent in some reviews than in the `baseline` reviews."""

    baseline: Proportion


@dataclass(frozen=True)
class Group:
    """The statistics of one value of the group column, such as a product.

    Attributes:
        ranked: Whether the group has enough reviews to be ranked.
        stands_out: Whether its negative rate is significantly above that of the other groups.
        complaints: Up to two aspects with the most complaints.
        rising: If the group got worse, the aspect whose complaints increased most.
        quotes: Recent complaints if the group got worse; typical complaints if it is the worst.
        reviews_with_unsure: The denominator of its theme shares.
        themes: Its themes, by descending review count.
        rising_themes: If the group got worse, the themes that account for the rise.
    """

    name: str
    reviews: int
    shares: ClassProportions
    ranked: bool
    stands_out: bool
    change: Change | None
    complaints: dict[str, Proportion]
    rising: str | None
    quotes: list[Quote]
    reviews_with_unsure: int
    themes: list[ThemeShare]
    rising_themes: list[ThemeRise]


@dataclass(frozen=True)
class Highest:
    """The group or period with the highest negative rate, discounting small samples.

    Attributes:
        stands_out: Whether `negative` is significantly above the rate of all others.
        higher: The names of the smaller ones whose observed rate is higher, by descending rate.
    """

    name: str
    negative: Proportion
    stands_out: bool
    higher: list[str]


@dataclass(frozen=True)
class Period:
    """The statistics of one period. `start` and `end` are inclusive ISO dates."""

    name: str
    start: str
    end: str
    reviews: int
    shares: ClassProportions
    recent: bool
    reviews_with_unsure: int
    themes: list[ThemeShare]


@dataclass(frozen=True)
class Peak:
    """The worst period whose negative rate is significantly above that of the other periods.

    Attributes:
        negative: The negative rate in `period`.
        others: The negative rate in all other periods.
        rising: The aspect with the most excess complaints in `period`.
        rising_themes: The themes that account for the excess.
    """

    period: str
    negative: Proportion
    others: Proportion
    rising: str | None
    rising_themes: list[ThemeRise]


@dataclass(frozen=True)
class Spike:
    """Consecutive periods in which a group's negative rate is significantly above its rate at other times.

    Attributes:
        group: The group's name, or None for all reviews.
        period: The name of the period, or of the first and the last.
        rising_themes: The themes that account for the excess.
    """

    group: str | None
    period: str
    start: str
    end: str
    negative: Proportion
    others: Proportion
    rising_themes: list[ThemeRise]
    quotes: list[Quote]


@dataclass(frozen=True)
class MixShift:
    """The group whose changed proportion of the reviews distorts the overall trend most.

    Attributes:
        earlier: Its proportion of the earlier reviews.
        recent: Its proportion of the recent reviews.
        negative: Its negative rate.
    """

    group: str
    earlier: Proportion
    recent: Proportion
    negative: Proportion


@dataclass(frozen=True)
class Trend:
    """The statistics by period.

    Attributes:
        recent_from: The ISO date on which the recent periods start.
        change: The overall negative rates. Its verdict compares each group with itself.
        within_groups: The Mantel-Haenszel difference of the negative rate, or None if the groups of the
            recent reviews have too few earlier ones.
        mix_shift: Set if the mix of groups explains much of the overall difference.
        rising_themes: If the verdict is "worse", the themes that account for the rise.
        spikes: By descending number of excess negative reviews.
    """

    unit: str
    periods: list[Period]
    recent_from: str | None
    change: Change | None
    peak: Peak | None
    within_groups: float | None
    mix_shift: MixShift | None
    rising_themes: list[ThemeRise]
    highest: Highest | None
    spikes: list[Spike]


@dataclass(frozen=True)
class Concentration:
    """A group in which a theme is significantly more frequent than in the `others`."""

    group: str
    reviews: Proportion
    others: Proportion


@dataclass(frozen=True)
class Theme:
    """A complaint or a strength.

    Attributes:
        sentiment: "negative" or "positive".
        rows: The one-based numbers of its data rows, continuing across sheets and files.
        share: Its proportion of the counted and unsure reviews.
        new: Whether it is absent from the theme set that was applied.
    """

    name: str
    sentiment: str
    review_count: int
    rows: Sequence[int]
    share: Proportion
    new: bool
    change: Change | None
    concentrated_in: list[Concentration]
    quotes: list[Quote]


@dataclass(frozen=True)
class UrgentReview(Quote):
    """A severe complaint.

    Attributes:
        reasons: "safety", "follow_up", "refund" or "unanswered", by descending severity.
        keyword: The words of `text` that gave the first reason, if any did.
    """

    reasons: list[str]
    keyword: str | None


@dataclass(frozen=True)
class Aspect:
    """The statistics of one aspect.

    Attributes:
        titles: The display name in each language.
        complaints: Negative mentions, as a proportion of all counted reviews.
        praise: Positive mentions, as a proportion of all counted reviews.
    """

    name: str
    titles: dict[str, str]
    mentions: int
    complaints: Proportion
    praise: Proportion
    change: Change | None
    complaint_quotes: list[Quote]
    praise_quotes: list[Quote]


@dataclass(frozen=True)
class Phrase:
    """A phrase that is over-represented in one class.

    Attributes:
        inside: Its document frequency in the sampled reviews of that class.
        outside: Its document frequency in the sampled reviews of the reference classes.
    """

    phrase: str
    inside: Proportion
    outside: Proportion
    quotes: list[Quote]


@dataclass(frozen=True)
class Contradiction:
    """Confident predictions opposite to the rating, as a proportion of the reviews with that rating."""

    reviews: Proportion
    quotes: list[Quote]


@dataclass(frozen=True)
class RatingAgreement:
    """The comparison of predictions with star ratings.

    Attributes:
        words_by_stars: The predicted classes, per rating polarity.
        low: Negative ratings, among the counted reviews with a rating.
        opposite: Predictions of the opposite polarity, among the reviews with a negative or positive rating.
        contradictions: "complaint" for negative text with a positive rating, and "praise" for the reverse.
        silent_negative: Number of rows with a negative rating and no review.
    """

    words_by_stars: dict[str, ClassProportions]
    low: Proportion
    opposite: Proportion
    contradictions: dict[str, Contradiction]
    silent_negative: int


@dataclass(frozen=True, repr=False)
class ReportData:
    """All statistics of a report.

    Attributes:
        source: Names of the input files.
        sources: The row range of each file or sheet.
        language: The language of most reviews, "en" or "zh".
        columns: Name of the `text`, `group`, `date` and `stars` column, or None.
        text_columns: Names of all columns that were read as the review.
        labels: The report class of each of the model's labels.
        rows: Number of data rows.
        reviews: Number of counted reviews: `rows` minus the sum of `left_out`.
        left_out: Number of excluded rows, by reason.
        predicted: The number of rows of each class by status. A class's sum is its count in `predict`.
        undated: Number of counted reviews without a usable date.
        misdated: The numbers of the rows whose date is implausible, and therefore unused.
        ungrouped: Number of counted reviews without a group.
        unfamiliar: Number of unsure reviews that are out of the model's domain.
        notices: Names of the reliability warnings that apply.
        shares: The proportion of each class.
        estimated_shares: Those of the counted and unsure reviews, corrected for the model's errors.
        negative_with_unsure: The negative rate if unsure predictions are included.
        groups: The groups, by descending lower bound of the negative rate.
        worst_group: None with fewer than two groups, or without negative reviews.
        trend: The statistics by period, or None without dates.
        themes: The complaints and then the strengths, by descending review count.
        complaints_without_theme: The proportion of counted negative reviews that have no complaint theme.
        to_answer: The latest severe complaints.
        aspects: The mentioned aspects, by descending number of complaints.
        phrases: The distinctive phrases of each class.
        stars: The comparison with star ratings, or None without usable ratings.
    """

    source: str
    sources: list[Source]
    language: str
    columns: dict[str, str | None]
    text_columns: list[str]
    labels: dict[str, str]
    rows: int
    reviews: int
    left_out: dict[str, int]
    predicted: dict[str, dict[str, int]]
    undated: int
    misdated: list[int]
    ungrouped: int
    unfamiliar: int
    notices: list[str]
    shares: ClassProportions
    estimated_shares: ClassProportions
    negative_with_unsure: Proportion | None
    groups: list[Group]
    worst_group: Highest | None
    trend: Trend | None
    themes: list[Theme]
    complaints_without_theme: Proportion
    to_answer: list[UrgentReview]
    aspects: list[Aspect]
    phrases: dict[str, list[Phrase]]
    stars: RatingAgreement | None
