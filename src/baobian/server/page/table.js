// The filterable table of rows. Only one page of rows is in the DOM, whatever the size of the file.
import { StatusLine, createElement, formatClass, formatPercent, getClassPolarity, getElement, modelInfo, setOptions } from "./common.js";
import { dataset } from "./dataset.js";
import { getMessage } from "./i18n.js";

const PAGE_SIZE = 20;
const MAX_GROUP_OPTIONS = 500; // The search field finds the smaller groups.
const MAX_TEXT_LENGTH = 2000;
const ROW_PREDICATES = {
  unsure: (row) => dataset.predictions.statuses[row] === "unsure" && dataset.getUserClass(row) === null,
  labelled: (row) => dataset.getUserClass(row) !== null,
  changed: (row) => dataset.isRelabelled(row),
  blank: (row) => dataset.rows.classes[row] === null,
};

const form = getElement("filters");
const filters = form.elements;
const body = getElement("rows").tBodies[0];
const statusLine = new StatusLine("table-message");
let matchingRows = []; // Labelling a row does not filter again, so that it stays under the pointer.
let pageIndex = 0;

export function renderTable() {
  getElement("results").hidden = !dataset;
  statusLine.render();
  if (!dataset) return body.replaceChildren();
  const { themes, groups, group_names: groupNames } = dataset.rows;
  const allOption = ["", getMessage("all")];
  const withCount = (name, count) => getMessage("nameWithCount", { name, count });
  setOptions(filters.sentiment, [allOption, ...modelInfo.names.map((_, index) => [index, formatClass(index)])]);
  const themeOptions = themes.map(({ name, sentiment, rows }, index) => [index, withCount(getMessage(`${sentiment}Theme`, { name }), rows.length)]);
  setOptions(filters.theme, [allOption, ...themeOptions]);
  const groupSizes = groupNames.map(() => 0);
  for (const group of groups) if (group !== null) groupSizes[group]++;
  const largestGroups = [...groupNames.keys()].sort((a, b) => groupSizes[b] - groupSizes[a]).slice(0, MAX_GROUP_OPTIONS);
  setOptions(filters.group, [allOption, ...largestGroups.map((index) => [index, withCount(groupNames[index], groupSizes[index])])]);
  filters.theme.parentElement.hidden = !themes.length;
  filters.group.parentElement.hidden = !groupNames.length;
  renderPage();
}

function filterRows(preferredPageIndex = 0) {
  const { texts, themes, groups, group_names: groupNames } = dataset.rows;
  const [sentiment, theme, group, kind] = ["sentiment", "theme", "group", "kind"].map((name) => filters[name].value);
  const searchText = filters.search.value.trim();
  const predicates = [];
  if (group) predicates.push((row) => groups[row] === Number(group));
  if (sentiment) predicates.push((row) => dataset.getClass(row) === Number(sentiment));
  if (kind) predicates.push(ROW_PREDICATES[kind]);
  if (searchText) {
    const pattern = new RegExp(searchText.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");
    const isMatchingGroup = groupNames.map((name) => pattern.test(name));
    predicates.push((row) => isMatchingGroup[groups[row]] || pattern.test(dataset.getFullText(row)));
  }
  matchingRows = (theme ? themes[theme].rows : texts.map((_, row) => row)).filter((row) => predicates.every((predicate) => predicate(row)));
  pageIndex = preferredPageIndex * PAGE_SIZE < matchingRows.length ? preferredPageIndex : 0;
}

function renderPage() {
  const start = pageIndex * PAGE_SIZE;
  const pageRows = matchingRows.slice(start, start + PAGE_SIZE);
  const focusedRow = body.contains(document.activeElement) && document.activeElement.closest("tr").dataset.row;
  body.replaceChildren(...pageRows.map(createRowElement));
  renderLabels();
  if (focusedRow) (body.querySelector(`[data-row="${focusedRow}"] select`) ?? filters.search).focus();
  const range = { first: start + 1, last: start + pageRows.length, count: matchingRows.length };
  getElement("row-range").textContent = getMessage(pageRows.length ? "rowRange" : "noRows", range);
  getElement("previous-page").ariaDisabled = !pageIndex;
  getElement("next-page").ariaDisabled = range.last === range.count;
}

function createRowElement(row) {
  const { ratings, groups, group_names: groupNames, classes, statuses } = dataset.rows;
  const text = dataset.getFullText(row);
  const details = [groupNames[groups[row]], ratings[row] && getMessage("ratingValue", { rating: ratings[row] })].filter(Boolean).join(" · ");
  const themeTags = (dataset.themesByRow.get(row) ?? []).map(({ name, sentiment }) => createElement("span", `tag ${sentiment}`, name));
  const reviewCell = createElement(
    "td",
    "review",
    createElement("p", "", text.length > MAX_TEXT_LENGTH ? `${text.slice(0, MAX_TEXT_LENGTH).toWellFormed()}…` : text),
    createElement("small", "muted", details, " ", ...themeTags),
  );
  const labelCell = createElement("td", "label");
  if (classes[row] === null) labelCell.append(createElement("small", "muted", getMessage(`status_${statuses[row]}`)));
  else labelCell.append(createLabelSelect(row), createElement("small", "muted"));
  const rowElement = createElement("tr", "", Object.assign(createElement("th", "muted", row + 1), { scope: "row" }), reviewCell, labelCell);
  rowElement.dataset.row = row;
  return rowElement;
}

function createLabelSelect(row) {
  const select = createElement("select", "", ...modelInfo.names.map((_, index) => new Option(formatClass(index), index)));
  select.add(new Option(getMessage("removeLabel"), ""));
  select.ariaLabel = getMessage("rowSentiment", { number: row + 1 });
  return select;
}

// Update the label cells in place, so that a focused one keeps the focus.
function renderLabels() {
  for (const select of body.querySelectorAll("select")) {
    const row = Number(select.closest("tr").dataset.row);
    const isUserLabel = dataset.getUserClass(row) !== null;
    const { confidences, statuses } = dataset.predictions;
    select.value = dataset.getClass(row);
    select.className = getClassPolarity(dataset.getClass(row));
    select.lastChild.hidden = select.lastChild.disabled = !isUserLabel;
    const remarks = isUserLabel ? [getMessage("yourLabel")] : [formatPercent(confidences[row]), statuses[row] === "unsure" && getMessage("status_unsure")];
    if (dataset.getClass(row) !== dataset.rows.classes[row]) remarks.push(getMessage("previousLabel", { label: formatClass(dataset.rows.classes[row]) }));
    select.nextSibling.textContent = remarks.filter(Boolean).join(" · ");
  }
}

function applyFilters() {
  filterRows();
  renderPage();
}

function turnPage(step) {
  if (pageIndex + step < 0 || (pageIndex + step) * PAGE_SIZE >= matchingRows.length) return;
  pageIndex += step;
  renderPage();
}

body.addEventListener("change", ({ target }) => {
  statusLine.showMessage(null);
  try {
    dataset.labelRow(Number(target.closest("tr").dataset.row), target.value ? Number(target.value) : null, false);
  } catch (error) {
    statusLine.showError(error);
    renderLabels();
  }
});

form.addEventListener("input", applyFilters);
form.addEventListener("submit", (event) => event.preventDefault());
getElement("previous-page").addEventListener("click", () => turnPage(-1));
getElement("next-page").addEventListener("click", () => turnPage(1));

getElement("show-changed").addEventListener("click", () => {
  form.reset();
  filters.kind.value = "changed";
  applyFilters();
  filters.kind.focus();
  form.scrollIntoView();
});

addEventListener("correctionchange", () => dataset && renderLabels());
addEventListener("predictionchange", () => {
  if (!dataset) return;
  filterRows(pageIndex);
  renderPage();
});
addEventListener("datasetchange", () => {
  form.reset();
  if (dataset) filterRows();
  renderTable();
});
