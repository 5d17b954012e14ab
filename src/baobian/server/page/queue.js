// The review queue: one row at a time, labelled with one key press.
import { StatusLine, createElement, formatClass, getClassPolarity, getElement, modelInfo } from "./common.js";
import { dataset } from "./dataset.js";
import { getMessage } from "./i18n.js";

const PREFETCH_LENGTH = 4; // The next rows are requested when fewer than this remain.
const MAX_SHORTCUT_COUNT = 9;

const section = getElement("queue");
const statusLine = new StatusLine("queue-message");
let isFetching = false;
let exhaustedQueue = null; // The queue after a request that added no row.

export function renderQueue() {
  statusLine.render();
  if (!dataset) return;
  // The buttons are created once, so that a focused one keeps the focus.
  const container = getElement("queue-labels");
  if (container.children.length !== modelInfo.names.length) container.replaceChildren(...modelInfo.names.map(createLabelButton));
  const [row] = dataset.getQueuedRows();
  const hasRow = row !== undefined;
  for (const [index, button] of [...container.children].entries()) button.lastChild.textContent = formatClass(index);
  // Unlike `disabled`, `aria-disabled` does not drop the focus, which the shortcuts need.
  for (const button of [...container.children, getElement("skip")]) button.ariaDisabled = !hasRow;
  getElement("undo").ariaDisabled = !dataset.history.length;
  const text = hasRow ? dataset.getFullText(row) : getMessage(isFetching ? "queueLoading" : "queueEmpty");
  const textElement = getElement("queue-text");
  if (textElement.textContent !== text) Object.assign(textElement, { textContent: text, scrollTop: 0 });
  textElement.classList.toggle("muted", !hasRow);
  getElement("queue-details").textContent = hasRow ? describeRow(row) : "";
}

function describeRow(row) {
  const { ratings, groups, group_names: groupNames } = dataset.rows;
  return [
    getMessage("rowNumber", { number: row + 1 }),
    groupNames[groups[row]],
    ratings[row] && getMessage("ratingValue", { rating: ratings[row] }),
    getMessage("modelSays", { label: formatClass(dataset.predictions.classes[row]) }),
  ].filter(Boolean).join(" · ");
}

function createLabelButton(_, index) {
  const hasShortcut = index < MAX_SHORTCUT_COUNT;
  const button = createElement("button", getClassPolarity(index), ...(hasShortcut ? [createElement("kbd", "", index + 1)] : []), createElement("span", ""));
  if (hasShortcut) button.ariaKeyShortcuts = index + 1;
  button.addEventListener("click", () => applyToCurrentRow((row) => dataset.labelRow(row, index, true)));
  return button;
}

function applyToCurrentRow(action) {
  const [row] = dataset.getQueuedRows();
  try {
    if (row === undefined) refillQueue(); // Retries after a failed request.
    else action(row);
  } catch (error) {
    statusLine.showError(error);
  }
}

async function refillQueue() {
  const current = dataset;
  if (!current || isFetching || current.queue === exhaustedQueue || current.getQueuedRows().length >= PREFETCH_LENGTH) return;
  isFetching = true;
  await statusLine.runTask(async (signal) => {
    const { queue } = await (await current.postCorrections("queue", signal)).json();
    const hasNewRow = queue.some((row) => !current.queue.includes(row));
    current.replaceQueue(queue);
    exhaustedQueue = hasNewRow ? null : current.queue;
  });
  isFetching = false;
  renderQueue();
}

getElement("skip").addEventListener("click", () => applyToCurrentRow((row) => dataset.skipRow(row)));
getElement("undo").addEventListener("click", () => dataset.history.length && dataset.undoAction());

// The shortcuts apply only while the focus is in this section, so they cannot interfere with typing.
section.addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
  if (event.repeat || (hasModifier && key !== "z")) return;
  const digit = /^(?:Digit|Numpad)([1-9])$/.exec(event.code)?.[1]; // Some layouts need Shift for a digit.
  const button = digit ? getElement("queue-labels").children[digit - 1] : getElement({ s: "skip", z: "undo", u: "update" }[key]);
  if (!button) return;
  event.preventDefault();
  button.click();
});

addEventListener("datasetchange", () => statusLine.abortTask());
for (const type of ["datasetchange", "predictionchange", "correctionchange"]) {
  addEventListener(type, () => {
    refillQueue();
    renderQueue();
  });
}
