"""The pass over the input tables, which labels every row and collects the columns of `Reviews`."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from baobian.insight.report.agreement import find_contradictions
from baobian.insight.report.categories import CategoryEncoder
from baobian.insight.report.classes import list_classes
from baobian.insight.report.columns import GroupKey, ReportColumns, detect_report_columns, is_yearless_date
from baobian.insight.report.masking import mask_contacts
from baobian.insight.report.options import ReportOptions
from baobian.insight.report.ratings import RatingParser
from baobian.insight.report.repeats import (
    MIN_REPEAT_TOKEN_COUNT,
    IdColumn,
    combine_hashes,
    find_overlap,
    find_repeats,
)
from baobian.insight.report.reviews import (
    ANSWERED,
    CONTRADICTS_RATING,
    FOLLOW_UP_TURNED,
    OUT_OF_DOMAIN,
    REPEATED,
    STATUS_NAMES,
    UNANSWERED,
    Reviews,
)
from baobian.insight.report.schema import Source
from baobian.insight.report.storage import ArrayBuilder, TextStore
from baobian.insight.themes.sampling import ReviewSampler, get_role_cells
from baobian.model.assessment import Assessment
from baobian.model.model import Model
from baobian.tables.dates import DATE_ORDERS, DateColumnParser
from baobian.tables.options import ReadOptions
from baobian.tables.reviews import ReviewBatch, Role
from baobian.tables.table import Rows, Table, get_column_strings, quote_value
from baobian.text.tokens import tokenize_texts
from baobian.utils.array_types import AnyArray, Int32Array
from baobian.utils.errors import BaobianError
from baobian.utils.logging import log_info
from baobian.utils.parallel import map_ahead


class ReviewScanner:
    """Labels the rows of one or more tables.

    Args:
        model: The model that labels the reviews.
        label_mapping: The report class of each of the model's labels.
        read_options: Selects the text and rating columns.
        options: The report's options.

    Attributes:
        column_names: The name of the `text`, `group`, `date` and `stars` column, or None.
        text_column_names: The names of all review columns, as an ordered set.
        file_names: The names of the files so far.
        date_parser: The parser of all date columns, or None if there is none.
        yearless_count: Number of date cells that lack a year.
        has_invalid_scale: Whether a rating column does not fit its scale.
        theme_sampler: The sample in which to discover themes.
    """

    def __init__(
        self, model: Model, label_mapping: dict[str, str], read_options: ReadOptions, options: ReportOptions
    ) -> None:
        self.column_names: dict[str, str | None] = dict.fromkeys(("text", "group", "date", "stars"))
        self.text_column_names: dict[str, None] = {}
        self.file_names: list[str] = []
        self.date_parser: DateColumnParser | None = None
        self.yearless_count = self._row_count = 0
        self.has_invalid_scale = False
        self.theme_sampler = ReviewSampler()
        self._model, self._read_options, self._options = model, read_options, options
        self._class_names = list_classes(label_mapping)
        self._class_by_label = {None: -1} | {
            label: self._class_names.index(label_mapping[str(label)]) for label in model.labels
        }
        self._texts, self._rating_encoder = TextStore(), CategoryEncoder()
        self._role_texts: defaultdict[Role, TextStore] = defaultdict(TextStore)
        self._sources: list[Source] = []
        self._file_starts: list[int] = []
        self._builders: defaultdict[str, ArrayBuilder] = defaultdict(ArrayBuilder)
        self._rating_parsers: list[tuple[slice, RatingParser]] = []
        # Every candidate group column is encoded, because only the last row shows whether one is constant.
        self._group_encoders: dict[GroupKey, tuple[str, CategoryEncoder]] = {}
        self._group_batches: defaultdict[GroupKey, list[tuple[int, Int32Array]]] = defaultdict(list)

    def add_file(self, name: str, tables: Sequence[Table]) -> None:
        """Label every row of `tables`, which are the sheets of the file called `name`."""
        self.file_names.append(name)
        self._file_starts.append(self._row_count)
        for table in tables:
            self._add_table(name, table)

    def build_reviews(self) -> Reviews:
        """Resolve the group column, the date order and the repeats, after the last table.

        Raises:
            BaobianError: If no row has a review, or the date order is ambiguous.
        """
        columns = {name: self._builders.pop(name).get_array() for name in list(self._builders)}
        if not (self._row_count and (columns["classes"] >= 0).any()):
            source = ", ".join(self.file_names) or "The input"
            raise BaobianError(
                f"{source} has no review to report on. Check the file, or set {{parameter}}.", "text_column"
            )
        order_index = self.date_parser.resolve_order_index() if self.date_parser else 0
        days = columns.pop("days")[:, order_index].copy()
        group_names, groups = self._resolve_groups()
        keys = combine_hashes(columns.pop("fingerprints"), groups)
        date_hashes, ids, is_long = (columns.pop(name) for name in ("date_hashes", "ids", "is_long"))
        if not self._options.keep_repeats:
            is_repeat = find_repeats(combine_hashes(keys, date_hashes), ids, is_long, days)
            is_repeat |= find_overlap(keys, ids, is_long, days, self._file_starts)
            columns["statuses"][is_repeat & (columns["classes"] >= 0)] = REPEATED
        # A week's export can lack the top rating. It is accepted if another table shows the same scale.
        known_mappings = [parser.fitting_mapping for _, parser in self._rating_parsers if parser.is_scale_valid]
        for rows, parser in self._rating_parsers:
            if parser.fitting_mapping not in known_mappings:
                self.has_invalid_scale = True
                columns["rating_polarities"][rows] = columns["rating_indices"][rows] = -1
        for store in self._role_texts.values():
            store.pad_to(self._row_count)
        return Reviews(
            self._texts,
            dict(self._role_texts),
            self._sources,
            self._class_names,
            group_names,
            self._rating_encoder.names,
            groups=groups,
            days=days,
            **columns,
        )

    def _add_table(self, file_name: str, table: Table) -> None:
        columns = detect_report_columns(table, self._read_options, self._options.by, self._options.date)
        for role, index in (
            ("text", columns.text.primary_index),
            ("date", columns.date),
            ("stars", columns.stars),
        ):
            if index is not None and self.column_names[role] is None:
                self.column_names[role] = table.fields[index]
        self.text_column_names |= dict.fromkeys(table.fields[index] for index in columns.text.indices)
        if columns.date is not None and not self.date_parser:
            self.date_parser = DateColumnParser(table.fields[columns.date], self._options.date_order)
        rating_parser = None if columns.stars is None else RatingParser(table, columns.stars, self._options.ratings)
        source_name = (table.sheet_name if self._options.by == "sheet" else None) or file_name
        id_columns = {index: IdColumn() for index in columns.ids}
        first_row = self._row_count

        def assess_rows(rows: Rows) -> tuple[Rows, ReviewBatch, Assessment]:
            batch = columns.text.read_batch(rows)
            return rows, batch, self._model.assess(batch.texts)

        for rows, batch, assessment in map_ahead(assess_rows, table.iter_batches()):
            for key, index in columns.groups.items():
                column_name = str(self._options.by) if index is None else table.fields[index]
                _, encoder = self._group_encoders.setdefault(key, (column_name, CategoryEncoder()))
                cells = [source_name] * len(rows) if index is None else get_column_strings(rows, index)
                self._group_batches[key].append((self._row_count, encoder.encode_cells(cells)))
            for index, id_column in id_columns.items():
                id_column.add_cells(get_column_strings(rows, index))
            for name, values in self._scan_rows(rows, batch, assessment, columns, rating_parser).items():
                self._builders[name].extend(values)
            self._row_count += len(rows)
        if row_count := self._row_count - first_row:
            id_values = (values for column in id_columns.values() if (values := column.get_values()).any())
            self._builders["ids"].extend(combine_hashes(np.zeros(row_count, np.int64), *id_values))
            self._sources.append(Source(table.name, first_row + 1, row_count))
            if rating_parser:
                self._rating_parsers.append((slice(first_row, self._row_count), rating_parser))

    def _scan_rows(
        self,
        rows: Rows,
        batch: ReviewBatch,
        assessment: Assessment,
        columns: ReportColumns,
        rating_parser: RatingParser | None,
    ) -> dict[str, AnyArray]:
        date_cells, rating_cells = (
            [""] * len(rows) if index is None else get_column_strings(rows, index)
            for index in (columns.date, columns.stars)
        )
        tokens = tokenize_texts(batch.full_texts)
        self._store_texts(batch)
        classes = np.fromiter(map(self._class_by_label.__getitem__, assessment.sentiments), np.int8, len(rows))
        statuses = np.zeros(len(rows), np.int8)
        for status, name in enumerate(STATUS_NAMES):
            statuses[assessment.statuses == name] = status
        days = np.zeros((len(rows), len(DATE_ORDERS)), np.int32)
        if self.date_parser:
            days = self.date_parser.parse_batch(date_cells)
            self.yearless_count += sum(is_yearless_date(date_cells[row]) for row in np.flatnonzero(~days.any(axis=1)))
        polarities = rating_parser.parse_batch(rating_cells) if rating_parser else np.full(len(rows), -1, np.int8)
        is_contradiction = find_contradictions(
            self._model, batch.texts, self._class_names, classes, assessment.confidences, polarities
        )
        flags = (
            OUT_OF_DOMAIN * self._model.out_of_domain_detector.detect_out_of_domain(tokens)
            | CONTRADICTS_RATING * is_contradiction
            | FOLLOW_UP_TURNED * (np.array(batch.turns) < 0)
        )
        if (replies := columns.text.read_replies(rows)) is not None:
            flags |= np.where(replies, ANSWERED, UNANSWERED)
        date_hashes = np.fromiter(map(hash, date_cells), np.int64, len(rows))
        return {
            "classes": classes,
            "confidences": assessment.confidences.astype(np.float32),
            "probabilities": assessment.probabilities.astype(np.float16),
            "statuses": statuses,
            "flags": flags.astype(np.int8),
            "days": days,
            "rating_polarities": polarities,
            "rating_indices": np.where(polarities >= 0, self._rating_encoder.encode_cells(rating_cells), -1),
            "fingerprints": tokens.compute_fingerprints(),
            "date_hashes": date_hashes.astype(np.int32),
            "is_long": (classes >= 0) & (tokens.lengths >= MIN_REPEAT_TOKEN_COUNT),
        }

    def _store_texts(self, batch: ReviewBatch) -> None:
        def mask_texts(texts: list[str]) -> list[str]:
            return texts if self._options.show_contacts else list(map(mask_contacts, texts))

        self.theme_sampler.add(batch)
        self._texts.extend(mask_texts(batch.full_texts))
        for role in (Role.PROS, Role.CONS):
            if role in dict(batch.parts):
                self._role_texts[role].pad_to(self._row_count)
                self._role_texts[role].extend(mask_texts(get_role_cells(batch, role)))

    def _resolve_groups(self) -> tuple[list[str], Int32Array]:
        """Select the first candidate column with several names, and return them with each row's index."""
        groups = np.full(self._row_count, -1, np.int32)
        candidates = [
            (len(encoder.names) < 2, key)
            for key, (_, encoder) in self._group_encoders.items()
            if self._options.by is not None or not encoder.is_constant
        ]
        if not candidates:
            return [], groups
        _, key = min(candidates)
        column_name, encoder = self._group_encoders[key]
        self.column_names["group"] = column_name
        if self._options.by is None:
            log_info(
                f"Group column: {quote_value(column_name)}. Choose another, or none, with {{parameter}}.",
                parameter_name="by",
            )
        for start, indices in self._group_batches[key]:
            groups[start : start + len(indices)] = indices
        self._group_batches.clear()
        return encoder.names, groups
