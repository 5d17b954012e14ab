"""Request and response schemas. Requests are validated; response schemas only document the API.

The names of body and response classes are OpenAPI component names, which generated clients depend on.
"""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, Json

MAX_FILE_NAME_LENGTH = 255

Label = str | int | float | bool
Status = Literal["ok", "unsure", "empty", "placeholder"]
_Corrections = Annotated[dict[Annotated[int, Field(ge=0, strict=False)], str], Field(fail_fast=True)]
_Flag = Annotated[bool, Field(strict=False)]
_CORRECTIONS_HELP = "Maps a 0-based row index to one of the `names` of /model."


class _RequestSchema(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Texts(_RequestSchema):
    """Body of /predict and /opinions."""

    texts: list[str | None] = Field(fail_fast=True, description="A null is an empty review.")


class Review(_RequestSchema):
    """Body of /explain."""

    text: str
    aspects: str | None = Field(None, description="A pack that /model lists; default: the first.")


class CorrectedTexts(_RequestSchema):
    """Body of the /corrections endpoints."""

    texts: list[str] = Field(fail_fast=True, description="The text of every row, as /table/rows returns it.")
    corrections: _Corrections = Field({}, description=_CORRECTIONS_HELP)
    skipped_rows: list[int] = Field([], fail_fast=True, description="Row indices to omit from the queue.")


class UploadQuery(_RequestSchema):
    """Options for reading an uploaded file. A column is specified by name or 1-based position."""

    name: str = Field("upload", max_length=MAX_FILE_NAME_LENGTH, description="The file's name, for its extension.")
    text_column: list[str] | None = Field(None, description="Repeat it to read several columns together.")
    header_row: int | None = Field(None, ge=0, strict=False, description="Number of the header row; 0 for no header.")
    sheet: list[str] | None = Field(None, description="Repeatable. Default: each sheet that holds reviews.")
    encoding: str | None = Field(None, description="Such as utf-8, gbk or big5.")
    delimiter: str | None = Field(None, description="One character, tab, or none for one review per line.")


class ThemeQuery(UploadQuery):
    """Options of the endpoints that can find themes."""

    theme_file: str | None = Field(None, description="The content of a saved theme set to apply.")


class CorrectedQuery(ThemeQuery):
    """Options of the endpoints that apply corrections."""

    corrections: Json[_Corrections] = Field(default_factory=dict, description=f"A JSON object. {_CORRECTIONS_HELP}")


class LabelQuery(CorrectedQuery):
    """Query of /table/labelled."""

    format: Literal["csv", "xlsx", "tsv", "jsonl"] = "csv"
    themes: _Flag = Field(False, description="Whether to add the column `themes`.")


class RowsQuery(ThemeQuery):
    """Query of /table/rows."""

    label_column: str | None = Field(None, description="The rating column, or none.")
    by: str | None = Field(None, description="The column to group by, file, sheet or none.")


class ReportQuery(RowsQuery, CorrectedQuery):
    """Query of /table/report."""

    format: Literal["html", "xlsx"] = "html"
    keep_repeats: _Flag = Field(False, description="Whether to count repeated reviews again.")
    show_contacts: _Flag = Field(False, description="Whether to unmask phone numbers and e-mail addresses.")
    date: str | None = Field(None, description="The date column, or none.")
    date_order: str | None = Field(None, description="dmy, mdy or ymd, for ambiguous dates.")
    period: Literal["day", "week", "month", "quarter", "year"] | None = Field(
        None, description="Default: by the date range."
    )
    ratings: str | None = Field(None, description="Mapping of ratings to labels, as on the command line.")
    aspects: str | None = Field(None, description="A pack that /model lists, to show beside the themes.")
    language: Literal["en", "zh"] | None = Field(None, description="Default: the language of the reviews.")


class Result(BaseModel):
    """The prediction for one text. Only `status` is non-null for an empty or placeholder text."""

    sentiment: Label | None
    confidence: float | None
    probabilities: dict[str, float] | None
    status: Status
    predicted_rating: int | None = Field(None, ge=1, le=5, description="Stars; only from a model with a rating head.")


class Results(BaseModel):
    """Response of /predict: one result per text, in order."""

    results: list[Result]


class Opinion(BaseModel):
    """An opinion term, its sentiment, and the aspect term that it describes, which is null if implicit."""

    aspect_term: str | None
    opinion_term: str
    sentiment: Literal["negative", "neutral", "positive"]
    confidence: float
    aspect_start: int | None = Field(description="Offset in Unicode code points.")
    aspect_end: int | None
    opinion_start: int
    opinion_end: int


class Opinions(BaseModel):
    """Response of /opinions: one list per text, in order."""

    results: list[list[Opinion]]


class Part(BaseModel):
    """A span of the text and its attribution."""

    text: str
    start: int = Field(description="Offset in Unicode code points.")
    end: int
    weight: float = Field(description="Positive if the part supports the sentiment.")


class Mention(BaseModel):
    """The sentiment of one aspect, and the clause that mentions it."""

    sentiment: Label
    confidence: float
    clause: str
    start: int
    end: int


class Explained(Result):
    """Response of /explain."""

    parts: list[Part]
    aspects: dict[str, Mention]


class Columns(BaseModel):
    """Response of /table/columns. Detected columns are 1-based positions, or null if undetected."""

    columns: list[str]
    rows: list[list[str]] = Field(description="The first rows, with long cells truncated.")
    sheets: list[str]
    selected_sheets: list[str] = Field(description="The sheets that are read. Other fields describe the first.")
    text_column: int | None = Field(description="The main one of `text_columns`.")
    text_columns: list[int] = Field(description="The columns that are read together as the review.")
    label_column: int | None
    by: int | None
    date: int | None
    notes: list[str]


class ReviewQueue(BaseModel):
    """Response of /corrections/queue."""

    queue: list[int] = Field(description="Indices of the rows to label next, most informative first.")


class RowPredictions(ReviewQueue):
    """One prediction per row. A row without a review has a null class and confidence."""

    classes: list[int | None] = Field(description="Indices into the `labels` of /model.")
    confidences: list[float | None]
    statuses: list[Status]


class ThemeRows(BaseModel):
    """A theme, and the indices of the rows that have it."""

    name: str
    sentiment: Literal["negative", "positive"]
    rows: list[int]


class TableRows(RowPredictions):
    """Response of /table/rows. Row indices start at 0 and continue across sheets and files."""

    texts: list[str] = Field(description="The string that is classified.")
    full_texts: dict[int, str] = Field(description="The whole review, where only a follow-up is classified.")
    ratings: list[str] = Field(description="The cells of the rating column.")
    groups: list[int | None] = Field(description="Indices into `group_names`.")
    group_names: list[str]
    themes: list[ThemeRows]
    theme_file: str = Field(description="The themes as TOML, for the parameter of the same name.")
    notes: list[str]


class Gain(BaseModel):
    """A cross-validated estimate of the effect of the corrections."""

    labelled_count: int = Field(description="Distinct labelled texts.")
    correct_before: int = Field(description="Those that the served model labels correctly.")
    correct_after: int = Field(description="Those that the adjusted model labels correctly when held out.")
    changed_count: int = Field(description="Unlabelled rows whose label changes.")
    unlabelled_count: int
    net_fixed_rows: float | None = Field(description="Changed rows that are fixed, minus those made wrong.")
    net_fixed_low: float | None = Field(description="Lower bound of its 90% interval.")
    net_fixed_high: float | None
    verdict: Literal["too_few", "unclear", "better", "worse"]


class UpdatedRows(RowPredictions):
    """Response of /corrections/update. Corrected rows also have the adjusted model's prediction."""

    gain: Gain


class About(BaseModel):
    """Response of /model."""

    version: str
    method: str
    labels: list[Label]
    names: list[str] = Field(description="The labels as strings: the keys of `probabilities`.")
    polarities: list[Literal["negative", "neutral", "positive"] | None]
    aspects: dict[str, dict[str, str]] = Field(description="Each pack's aspects, with their Chinese names.")
    limits: dict[str, float]


class Health(BaseModel):
    """Response of /health."""

    status: Literal["ok"]


class Error(BaseModel):
    """Body of every error response."""

    error: str = Field(description="A stable, machine-readable code.")
    detail: str = Field(description="The cause and how to fix it.")
