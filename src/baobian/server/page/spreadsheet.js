// The upload form: detect the sheets and columns of the files, then load their rows.
// The server is stateless, so every request uploads the files again.
import { ApiError, StatusLine, createElement, fetchApi, getElement, modelInfo, replaceParameterNames, setOptions } from "./common.js";
import { dispatchChange, setDataset } from "./dataset.js";
import { getMessage } from "./i18n.js";

const READ_FIELDS = ["header_row", "encoding", "delimiter"];
const COLUMN_FIELDS = ["by", "date", "label_column"];

const form = getElement("file-form");
const fields = form.elements;
const statusLine = new StatusLine("file-message");
let files = [];
let themeFile = null; // { name, content }
let tableInfo = null; // The response of /table/columns.
let sheets = [];
let areSheetsRequested = false;
let isTextColumnRequested = false; // Whether the request for `tableInfo` named the text columns.
let logMessages = [];

export const getFileStem = () => files[0].name.replace(/\.\w+(\.(gz|zst|xz|bz2))?$/i, "");

const getFileHelp = () => getMessage("fileHelp", { size: modelInfo.limits.upload_bytes / 1e6 });
const getCheckedValues = (name) => [...form.querySelectorAll(`[name=${name}]:checked`)].map((input) => input.value);
const isUniqueName = (name) => name.trim() && tableInfo.columns.indexOf(name) === tableInfo.columns.lastIndexOf(name);
const hasSeveralTables = () => files.length > 1 || tableInfo.selected_sheets.length > 1;
const getColumnOptions = () => (tableInfo?.columns ?? []).map((name, index) => [index + 1, isUniqueName(name) ? name : `${name} (${index + 1})`]);

export function renderSpreadsheet() {
  const names = files.map((file) => file.name).join(", ");
  getElement("file-name").textContent = files.length > 1 ? getMessage("severalFiles", { count: files.length, names }) : names || getMessage("chooseFile");
  getElement("file-help").textContent = files.length ? getMessage("chooseAnotherFile") : getFileHelp();
  fields.header_row.placeholder = getMessage("automatic");
  getElement("sheets").hidden = sheets.length < 2;
  getElement("column-options").hidden = !tableInfo;
  getElement("downloads").hidden = !tableInfo || !getCheckedValues("text_column").length;
  getElement("remove-theme-file").hidden = !themeFile;
  getElement("choose-theme-file").textContent = themeFile?.name ?? getMessage("chooseThemeFile");
  const sourceOptions = [];
  if (files.length > 1) sourceOptions.push(["file", getMessage("byFile")]);
  if (tableInfo?.selected_sheets.length > 1) sourceOptions.push(["sheet", getMessage("bySheet")]);
  for (const name of COLUMN_FIELDS) {
    setOptions(fields[name], [["", getMessage("none")], ...(name === "by" ? sourceOptions : []), ...getColumnOptions()]);
  }
  getElement("log").hidden = !logMessages.length;
  getElement("log").lastChild.replaceChildren(...[...new Set(logMessages)].map((text) => createElement("li", "", replaceParameterNames(text))));
  statusLine.render();
  if (tableInfo) renderPreview();
}

// Existing checkboxes are reused, so that a focused one keeps the focus.
function setCheckboxes(id, name, options, checkedValues) {
  const container = getElement(id).lastElementChild;
  if (container.dataset.options !== JSON.stringify(options)) {
    container.dataset.options = JSON.stringify(options);
    const createCheckbox = (value) => Object.assign(createElement("input", ""), { type: "checkbox", name, value });
    container.replaceChildren(...options.map(([value, text]) => createElement("label", "check", createCheckbox(value), text)));
  }
  for (const input of container.querySelectorAll("input")) input.checked = checkedValues.map(String).includes(input.value);
}

function renderPreview() {
  const positions = getCheckedValues("text_column").map(Number);
  const createRow = (tag, cells) =>
    createElement("tr", "", ...cells.map((cell, index) => createElement(tag, positions.includes(index + 1) ? "selected" : "", cell)));
  const preview = getElement("preview");
  preview.querySelector("thead").replaceChildren(createRow("th", tableInfo.columns));
  preview.querySelector("tbody").replaceChildren(...tableInfo.rows.map((cells) => createRow("td", cells)));
  const selectedCell = preview.querySelector(".selected");
  if (selectedCell) preview.scrollLeft = selectedCell.offsetLeft + selectedCell.offsetWidth - preview.clientWidth;
}

// The column's 1-based position, or its name if some column is named like that position: the server matches names first.
function formatColumnParameter(position) {
  if (!Number(position)) return position || "none";
  const columnName = tableInfo.columns[position - 1];
  if (hasSeveralTables() && isUniqueName(columnName)) return columnName; // Positions can differ between tables.
  return tableInfo.columns.some((name) => name.trim() === position) ? columnName : position;
}

// An unchanged field is omitted where detection finds more than it shows: the roles of text columns, or other tables' columns.
export function getColumnParameters(names) {
  const parameters = {};
  for (const name of names) {
    if (name === "text_column") {
      const positions = getCheckedValues(name);
      const isDetected = !isTextColumnRequested && String(positions) === String(tableInfo.text_columns.toSorted((a, b) => a - b));
      if (!isDetected) parameters[name] = positions.map(formatColumnParameter);
    } else if (!hasSeveralTables() || fields[name].value !== String(tableInfo[name] ?? "")) {
      parameters[name] = formatColumnParameter(fields[name].value);
    }
  }
  return parameters;
}

// An array value repeats its parameter, and the server ignores an empty value.
export function uploadFiles(endpoint, parameters, signal) {
  const body = new FormData();
  for (const file of files) body.append("file", file);
  const commonParameters = Object.fromEntries(READ_FIELDS.map((name) => [name, fields[name].value]));
  if (areSheetsRequested) commonParameters.sheet = getCheckedValues("sheet");
  if (themeFile && endpoint !== "columns") commonParameters.theme_file = themeFile.content;
  for (const [name, values] of Object.entries({ ...commonParameters, ...parameters })) {
    for (const value of [values].flat()) body.append(name, value);
  }
  return fetchApi(`table/${endpoint}`, { method: "POST", body, signal });
}

function selectFiles(selectedFiles) {
  if (!selectedFiles.length) return;
  [files, sheets, areSheetsRequested] = [[...selectedFiles], [], false];
  for (const name of READ_FIELDS) fields[name].value = "";
  getElement("read-options").open = false;
  dispatchChange("fileschange");
  detectColumns();
}

function detectColumns(parameters = {}) {
  isTextColumnRequested = "text_column" in parameters;
  if (!isTextColumnRequested) [tableInfo, logMessages] = [null, []];
  setDataset(null);
  form.hidden = files.reduce((size, file) => size + file.size, 0) > modelInfo.limits.upload_bytes;
  renderSpreadsheet();
  statusLine.runTask(async (signal) => {
    if (form.hidden) throw new ApiError("too_large", getFileHelp());
    if (areSheetsRequested && !getCheckedValues("sheet").length) throw new ApiError("selectSheet");
    statusLine.showMessage("readingFile", {}, { isPending: true });
    tableInfo = await (await uploadFiles("columns", parameters, signal)).json();
    [sheets, logMessages] = [files.length > 1 ? [] : tableInfo.sheets, tableInfo.notes];
    setCheckboxes("sheets", "sheet", sheets.map((name) => [name, name]), tableInfo.selected_sheets);
    setCheckboxes("text-columns", "text_column", getColumnOptions(), tableInfo.text_columns);
    renderSpreadsheet();
    for (const name of COLUMN_FIELDS) fields[name].value = tableInfo[name] ?? "";
    await loadRows(signal);
  });
}

async function loadRows(signal) {
  setDataset(null);
  renderSpreadsheet();
  if (!getCheckedValues("text_column").length) return statusLine.showMessage("selectTextColumn");
  statusLine.showMessage("labelling", {}, { isPending: true });
  const response = await uploadFiles("rows", getColumnParameters(["text_column", "by", "label_column"]), signal).catch((error) => {
    // The downloads have a higher row limit than the table.
    throw error.code === "too_large" ? new ApiError("tableTooLarge", error.message) : error;
  });
  const tableRows = await response.json();
  logMessages = [...tableInfo.notes, ...tableRows.notes];
  renderSpreadsheet();
  setDataset(tableRows);
  statusLine.showMessage("done", {
    rows: tableRows.texts.length,
    unsure: tableRows.statuses.filter((status) => status === "unsure").length,
    blank: tableRows.classes.filter((index) => index === null).length,
  });
}

form.addEventListener("submit", (event) => event.preventDefault());

form.addEventListener("change", async ({ target }) => {
  areSheetsRequested ||= target.name === "sheet";
  if (target.name === "sheet" || READ_FIELDS.includes(target.name)) return detectColumns();
  if (target.name === "date") return dispatchChange("columnchange");
  if (target.id === "theme-file") {
    const [file] = target.files;
    if (!file) return;
    themeFile = { name: file.name, content: await file.text() };
    target.value = "";
  }
  // Detecting the other columns requires a text column.
  if (target.name === "text_column" && target.checked && !tableInfo.text_column) {
    return detectColumns({ text_column: getCheckedValues("text_column").map(formatColumnParameter) });
  }
  statusLine.runTask(loadRows);
});

getElement("choose-theme-file").addEventListener("click", () => getElement("theme-file").click());

getElement("remove-theme-file").addEventListener("click", () => {
  themeFile = null;
  getElement("choose-theme-file").focus();
  statusLine.runTask(loadRows);
});

// Expand the encoding and delimiter fields when an error names one of them.
statusLine.onError = (error) => (getElement("read-options").open ||= /`(encoding|delimiter)`/.test(error.message));

getElement("file").addEventListener("change", ({ target }) => {
  selectFiles(target.files);
  target.value = ""; // Selecting the same file again must fire another change event.
});

// Accept drops on the whole window: by default, a drop outside the zone navigates away from the page.
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    getElement("drop-zone").classList.toggle("drag-over", type === "dragover");
    if (type === "drop" && !getElement("tools").hidden) {
      selectFiles(event.dataTransfer.files);
      getElement("drop-zone").scrollIntoView();
    }
  });
}
