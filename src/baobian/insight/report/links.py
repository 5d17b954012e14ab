"""Links from a figure on the page to its reviews."""

from typing import Any

from markupsafe import Markup

from baobian.insight.report.reviews import Reviews


class LinkBuilder:
    """Builds the elements whose `data-` attributes templates/page.js reads as a filter on `reviews`."""

    def __init__(self, reviews: Reviews) -> None:
        self._group_indices = {name: index for index, name in enumerate(reviews.group_names)}
        self._class_names = reviews.class_names

    def __call__(
        self, content: Any, count: int, group: str | None = None, label: str | None = None, **filters: Any
    ) -> Markup:
        """Return a link to `count` reviews, or only `content` if `count` is 0.

        Args:
            content: The link's text, which is escaped unless it is `Markup`.
            count: The number of matching rows in the whole input.
            group: The name of their group.
            label: The name of their class.
            **filters: `theme` or `aspect` (a topic index), `start` and `end` (ISO dates), `status`, `rating`,
                `row`, or the flags `contradiction` and `unthemed`. A value of None is skipped.
        """
        if not count:
            return Markup("{}").format(content)
        if group is not None:
            filters["group"] = self._group_indices[group]
        if label is not None:
            filters["label"] = self._class_names.index(label)
        attributes = Markup().join(
            Markup(' data-{}="{}"').format(name, value) for name, value in filters.items() if value is not None
        )
        return Markup('<a data-count="{}"{}>{}</a>').format(count, attributes, content)
