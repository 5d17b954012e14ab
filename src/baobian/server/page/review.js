// The single-review form: sentiment, probabilities, explanation and aspects.
import { StatusLine, createElement, fetchApi, formatClass, formatPercent, getClassPolarity, getElement, getPackOptions, modelInfo, setOptions } from "./common.js";
import { getLanguage, getMessage } from "./i18n.js";

// Fractions of the largest absolute weight above which a part is highlighted, and listed in the legend.
const HIGHLIGHT_THRESHOLD = 0.08;
const LEGEND_THRESHOLD = 0.3;
const WORD_PATTERN = /[\p{L}\p{N}\p{So}]/u; // Letters, digits and emoji.
const OPPOSITE_POLARITIES = { positive: "negative", negative: "positive", neutral: "other", other: "neutral" };

const form = getElement("review-form");
const statusLine = new StatusLine("review-message");
let submission = null; // { text, pack, result } of the last successful request.

export function renderReview() {
  setOptions(getElement("review-aspects"), getPackOptions());
  statusLine.render();
  renderResult();
}

const getPolarity = (label) => getClassPolarity(modelInfo.labels.indexOf(label));
const formatLabel = (label) => formatClass(modelInfo.labels.indexOf(label));

function renderResult() {
  const result = submission?.result;
  getElement("result-details").hidden = !result?.probabilities;
  getElement("prediction").replaceChildren(...(result ? createPredictionNodes(result) : []));
  if (!result?.probabilities) return;
  getElement("probabilities").replaceChildren(
    ...modelInfo.labels.map((label, index) => createProbabilityBar(label, result.probabilities[modelInfo.names[index]])),
  );
  renderExplanation(submission.text, result);
  const mentions = Object.entries(result.aspects).map(([aspect, { sentiment, clause }]) =>
    createElement(
      "li",
      getPolarity(sentiment),
      createElement("span", "", getLanguage() === "zh" ? modelInfo.aspects[submission.pack][aspect] : aspect),
      createElement("b", "", formatLabel(sentiment)),
      createElement("q", "muted", clause),
    ),
  );
  getElement("mentions").replaceChildren(...(mentions.length ? mentions : [createElement("li", "muted", getMessage("noMentions"))]));
}

function createPredictionNodes({ sentiment, confidence, status }) {
  if (sentiment === null) return [getMessage(status)];
  const confidenceText = getMessage("confidence", { probability: formatPercent(confidence) });
  const warnings = status === "unsure" ? [createElement("small", "", getMessage(status))] : [];
  return [createElement("strong", getPolarity(sentiment), formatLabel(sentiment)), " ", confidenceText, ...warnings];
}

function createProbabilityBar(label, probability) {
  const percentage = createElement("span", "probability", formatPercent(probability));
  const row = createElement("li", getPolarity(label), formatLabel(label), createElement("span", "bar"), percentage);
  row.style.setProperty("--probability", `${100 * probability}%`);
  return row;
}

function renderExplanation(text, { sentiment, parts }) {
  const codePoints = [...text]; // The server's offsets count code points, not UTF-16 units.
  const wordParts = parts.filter((part) => WORD_PATTERN.test(part.text));
  const maxWeight = Math.max(...wordParts.map((part) => Math.abs(part.weight)));
  const supportingClass = getPolarity(sentiment);
  const opposingClass = `${OPPOSITE_POLARITIES[supportingClass]} opposing`;
  const highlighted = wordParts.filter((part) => Math.abs(part.weight) > HIGHLIGHT_THRESHOLD * maxWeight);
  const nodes = highlighted.flatMap(({ text, start, weight }, index) => {
    const highlight = createElement("mark", weight > 0 ? supportingClass : opposingClass, text);
    highlight.style.setProperty("--relative-weight", Math.abs(weight) / maxWeight);
    highlight.title = weight.toLocaleString(getLanguage(), { signDisplay: "always", maximumFractionDigits: 2 });
    return [codePoints.slice(highlighted[index - 1]?.end ?? 0, start).join(""), highlight];
  });
  getElement("explanation").replaceChildren(...nodes, codePoints.slice(highlighted.at(-1)?.end ?? 0).join(""));

  const topParts = highlighted.filter((part) => part.weight > LEGEND_THRESHOLD * maxWeight).sort((a, b) => b.weight - a.weight);
  const words = [...new Set(topParts.map((part) => part.text))].slice(0, 3).join(" · ");
  getElement("legend").replaceChildren(
    createElement("mark", supportingClass, getMessage("supportsLabel", { label: formatLabel(sentiment) })),
    createElement("mark", opposingClass, getMessage("opposesLabel")),
    createElement("span", "", words && getMessage("topWords", { words })),
  );
}

function clearResult() {
  statusLine.abortTask();
  submission = null;
  renderResult();
}

getElement("review").addEventListener("input", clearResult);

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const text = getElement("review").value.toWellFormed();
  const pack = getElement("review-aspects").value;
  clearResult();
  statusLine.runTask(async (signal) => {
    const response = await fetchApi("explain", { method: "POST", body: JSON.stringify({ text, aspects: pack }), signal });
    submission = { text, pack, result: await response.json() };
  }).then(renderResult);
});

getElement("review").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && !event.isComposing) form.requestSubmit();
});

getElement("review-aspects").addEventListener("change", () => submission && form.requestSubmit());

getElement("example").addEventListener("click", () => {
  getElement("review").value = getMessage("exampleText");
  form.requestSubmit();
});
