"""A model whose results for the texts that a user labelled are that user's labels."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from baobian.model.assessment import Assessment, RatedAssessment
from baobian.model.corrections import Corrector
from baobian.model.model import Model


@dataclass(frozen=True, eq=False, repr=False)
class CorrectedModel(Model):
    """An adjusted model for one upload, whose results distinguish a user's label from a prediction.

    Attributes:
        class_by_text: The class index that the user gave to each text.
    """

    class_by_text: dict[str, int]

    @classmethod
    def from_corrections(cls, model: Model, texts: list[str], corrections: dict[int, str]) -> Self:
        """Adjust a copy of `model` to `corrections`, which maps indices of `texts` to class names.

        Raises:
            BaobianError: If an index is out of range, or `model` lacks a class name.
        """
        adjusted = Corrector(model, texts).adjust_model(corrections)
        return cls(
            **{field.name: getattr(adjusted, field.name) for field in fields(Model)},
            class_by_text={texts[row]: model.class_names.index(name) for row, name in corrections.items()},
        )

    def assess(self, texts: Any) -> Assessment:
        """Return the input of a report, in which a user's label has probability 1."""
        assessment = super().assess(texts)
        rows, classes = self._override_labels(assessment, texts)
        assessment.confidences[rows], assessment.probabilities[rows] = 1, np.eye(len(self.labels))[classes]
        return assessment

    def assess_with_ratings(self, texts: Any) -> RatedAssessment:
        """Return the columns of a labelled file. A blank confidence marks a user's label for `train`."""
        assessment = super().assess_with_ratings(texts)
        rows, _ = self._override_labels(assessment, texts)
        assessment.confidences[rows] = np.nan
        return assessment

    def _override_labels(
        self, assessment: Assessment | RatedAssessment, texts: list[str]
    ) -> tuple[list[int], list[int]]:
        """Set the label and status of each corrected row that has a review. Return the rows and classes."""
        rows = [
            row
            for row, text in enumerate(texts)
            if text in self.class_by_text and assessment.sentiments[row] is not None
        ]
        classes = [self.class_by_text[texts[row]] for row in rows]
        assessment.sentiments[rows] = [self.labels[index] for index in classes]
        assessment.statuses[rows] = "ok"
        return rows, classes
