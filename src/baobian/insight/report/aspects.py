"""The statistics of an aspect pack."""

import numpy as np

from baobian.insight.report.analysis import Analysis
from baobian.insight.report.reviews import Reviews, sample_rows
from baobian.insight.report.schema import Aspect
from baobian.insight.report.significance import compute_changes
from baobian.insight.report.storage import ArrayBuilder
from baobian.insight.report.topics import MATCH_DTYPE, Topics
from baobian.model.model import Model
from baobian.model.packs import BUNDLED_PACK_NAMES, AspectPack, load_pack
from baobian.stats.proportions import Proportion
from baobian.tables.limits import SAMPLE_ROWS
from baobian.tables.polarity import NEGATIVE, NEUTRAL, POLARITIES, POSITIVE

_DEFAULT_PACK_WEIGHT = 1.15  # Another pack needs this many times the mentions of the first to be selected.


def select_pack(reviews: Reviews, model: Model) -> AspectPack:
    """Return the bundled pack with the most mentions in a sample of `reviews`."""
    texts = list(map(reviews.texts.read_text, sample_rows(reviews.is_analyzed, SAMPLE_ROWS).tolist()))
    scores: dict[str, float] = {name: sum(map(len, model.aspects(texts, aspects=name))) for name in BUNDLED_PACK_NAMES}
    scores[BUNDLED_PACK_NAMES[0]] *= _DEFAULT_PACK_WEIGHT
    return load_pack(max(scores, key=scores.__getitem__))


def find_aspects(reviews: Reviews, model: Model, label_mapping: dict[str, str], pack: AspectPack) -> Topics:
    """Find the mentions in the counted reviews.

    Args:
        reviews: The rows.
        model: Labels the clauses.
        label_mapping: The report class of each label. A class without a polarity counts as neutral.
        pack: The aspects.

    Returns:
        One topic per pair of an aspect and a polarity.
    """
    pairs = [(name, polarity) for name in pack.names for polarity in POLARITIES]
    topic_indices = {
        (name, label): pairs.index((name, class_name if class_name in POLARITIES else NEUTRAL))
        for name in pack.names
        for label, class_name in zip(model.labels, label_mapping.values(), strict=True)
    }
    builder = ArrayBuilder()
    builder.extend(np.zeros(0, MATCH_DTYPE))
    for rows, texts in reviews.texts.iter_batches(reviews.is_counted):
        matches = [
            (row, topic_indices[name, mention.sentiment], mention.start, mention.end, mention.confidence)
            for row, mentions in zip(rows.tolist(), model.mentions(texts, aspects=pack), strict=True)
            for name, mention in mentions.items()
        ]
        builder.extend(np.array(matches, MATCH_DTYPE))
    names, sentiments = map(list, zip(*pairs, strict=True))
    return Topics(reviews, reviews.is_counted, names, sentiments, builder.get_array())


def get_aspect_topic(topics: Topics, name: str, polarity: str) -> int:
    """Return the index in `topics` of the aspect `name` with `polarity`."""
    return topics.names.index(name) + POLARITIES.index(polarity)


def build_aspects(analysis: Analysis, pack: AspectPack) -> list[Aspect]:
    """Return the mentioned aspects of `pack`, by descending number of complaints."""
    topics, total = analysis.aspects, int(analysis.reviews.is_counted.sum())
    counts = np.bincount(topics.matches["topic"], minlength=len(topics.names))
    window_counts, window_totals = topics.count_by(analysis.windows, 2)
    changes = compute_changes(window_counts.T[topics.is_complaint], window_totals[None])
    aspects = []
    for name, change in zip(pack.names, changes, strict=True):
        negative, positive = (get_aspect_topic(topics, name, polarity) for polarity in (NEGATIVE, POSITIVE))
        if mention_count := int(counts[negative : positive + 1].sum()):
            aspects.append(
                Aspect(
                    name,
                    {language: pack.get_display_name(name, language) for language in ("en", "zh")},
                    mention_count,
                    Proportion.from_counts(counts[negative], total),
                    Proportion.from_counts(counts[positive], total),
                    change,
                    topics.select_quotes(negative, 3),
                    topics.select_quotes(positive, 1),
                )
            )
    return sorted(aspects, key=lambda aspect: (-aspect.complaints.count, -aspect.praise.count))
