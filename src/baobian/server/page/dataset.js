// The rows of the current upload, their predictions and the user's labels. The other modules render this state.
import { ApiError, fetchApi, modelInfo } from "./common.js";
import { getCorrections, saveCorrection } from "./correction_store.js";

export let dataset = null; // A `Dataset`, or null while no rows are loaded.

// The events are "datasetchange" (other rows), "predictionchange" (an update) and "correctionchange" (the user's labels).
export const dispatchChange = (type) => dispatchEvent(new Event(type));

export function setDataset(tableRows) {
  dataset = tableRows && new Dataset(tableRows);
  dispatchChange("datasetchange");
}

class Dataset {
  skippedRows = new Set();
  history = []; // One { row, previousLabel, isSkip, isFromQueue } per action that can be undone.
  gain = null;
  #appliedCorrections = "{}";
  #firstRowByText = new Map();

  // `tableRows` is the response of /table/rows.
  constructor(tableRows) {
    this.rows = this.predictions = tableRows;
    this.queue = tableRows.queue;
    this.themesByRow = new Map();
    for (const theme of tableRows.themes) {
      for (const row of theme.rows) this.themesByRow.set(row, [...(this.themesByRow.get(row) ?? []), theme]);
    }
    for (let row = tableRows.texts.length - 1; row >= 0; row--) {
      if (tableRows.classes[row] !== null) this.#firstRowByText.set(tableRows.texts[row], row);
    }
  }

  getFullText(row) {
    return this.rows.full_texts[row] ?? this.rows.texts[row];
  }

  // The class index that the user gave to the text of `row`, or null.
  getUserClass(row) {
    const index = modelInfo.names.indexOf(getCorrections().get(this.rows.texts[row]));
    return index < 0 || this.rows.classes[row] === null ? null : index;
  }

  getClass(row) {
    return this.getUserClass(row) ?? this.predictions.classes[row];
  }

  // Whether the last update gave `row` another class than the served model does.
  isRelabelled(row) {
    return this.predictions.classes[row] !== this.rows.classes[row] && this.getUserClass(row) === null;
  }

  // The API's `corrections`: a class name by row index, with one row per distinct text.
  getCorrectionsByRow() {
    const entries = [...getCorrections()].filter(([text, name]) => this.#firstRowByText.has(text) && modelInfo.names.includes(name));
    return Object.fromEntries(entries.map(([text, name]) => [this.#firstRowByText.get(text), name]));
  }

  countCorrections() {
    return Object.keys(this.getCorrectionsByRow()).length;
  }

  hasPendingCorrections() {
    return JSON.stringify(this.getCorrectionsByRow()) !== this.#appliedCorrections;
  }

  getQueuedRows() {
    return this.queue.filter((row) => this.getUserClass(row) === null && !this.skippedRows.has(row));
  }

  // Replace the queue, but keep its first row, which the user may be reading.
  replaceQueue(rows) {
    this.queue = [...new Set([...this.getQueuedRows().slice(0, 1), ...rows])];
  }

  // A null `classIndex` removes the user's label.
  labelRow(row, classIndex, isFromQueue) {
    const text = this.rows.texts[row];
    if (this.getUserClass(row) === null && this.countCorrections() >= modelInfo.limits.corrections) throw new ApiError("tooManyCorrections");
    this.history.push({ row, previousLabel: getCorrections().get(text), isFromQueue });
    saveCorrection(text, modelInfo.names[classIndex]);
    dispatchChange("correctionchange");
  }

  skipRow(row) {
    this.history.push({ row, isSkip: true, isFromQueue: true });
    this.skippedRows.add(row);
    dispatchChange("correctionchange");
  }

  undoAction() {
    const { row, previousLabel, isSkip, isFromQueue } = this.history.pop();
    if (isSkip) this.skippedRows.delete(row);
    else saveCorrection(this.rows.texts[row], previousLabel);
    if (isFromQueue) this.queue = [...new Set([row, ...this.queue])];
    dispatchChange("correctionchange");
  }

  resetPredictions() {
    [this.predictions, this.gain, this.#appliedCorrections] = [this.rows, null, "{}"];
  }

  postCorrections(operation, signal, corrections = this.getCorrectionsByRow()) {
    const body = JSON.stringify({ texts: this.rows.texts, corrections, skipped_rows: [...this.skippedRows] });
    return fetchApi(`corrections/${operation}`, { method: "POST", body, signal });
  }

  async updatePredictions(signal) {
    const corrections = this.getCorrectionsByRow();
    const result = await (await this.postCorrections("update", signal, corrections)).json();
    [this.predictions, this.#appliedCorrections] = [result, JSON.stringify(corrections)];
    this.gain = result.gain.labelled_count ? result.gain : null;
    this.replaceQueue(result.queue);
    dispatchChange("predictionchange");
  }
}
