// The Update button, the summary of its effect, and the control that clears the stored corrections.
import { StatusLine, createElement, formatClass, getElement } from "./common.js";
import { clearCorrections, getCorrections, hasUnsavedCorrections, loadCorrections } from "./correction_store.js";
import { dataset, dispatchChange } from "./dataset.js";
import { getLanguage, getMessage } from "./i18n.js";

const statusLine = new StatusLine("update-message");
let activeUpdate = null;

export function renderUpdate() {
  statusLine.render();
  renderCounts();
  renderEffect();
}

function renderCounts() {
  const storedCount = getCorrections().size;
  getElement("storage").hidden = !storedCount;
  const storageKey = hasUnsavedCorrections() ? "storageFull" : dataset ? "stored" : "storedWithoutFile";
  getElement("storage-text").textContent = getMessage(storageKey, { count: storedCount });
  if (!dataset) return;
  const isPending = dataset.hasPendingCorrections();
  getElement("update").ariaDisabled = !isPending;
  getElement("correction-count").textContent = getMessage(isPending ? "labelledPending" : "labelledCount", { count: dataset.countCorrections() });
}

function renderEffect() {
  const gain = dataset?.gain;
  getElement("effect").hidden = !gain;
  if (!gain) return;
  const transitionCounts = new Map();
  for (const [row, before] of dataset.rows.classes.entries()) {
    if (!dataset.isRelabelled(row)) continue;
    const transition = `${formatClass(before)} → ${formatClass(dataset.predictions.classes[row])}`;
    transitionCounts.set(transition, (transitionCounts.get(transition) ?? 0) + 1);
  }
  const changedCount = [...transitionCounts.values()].reduce((sum, count) => sum + count, 0);
  getElement("changed-count").textContent = getMessage("changedCount", { count: changedCount });
  getElement("show-changed").hidden = !changedCount;
  const transitions = [...transitionCounts].sort((a, b) => b[1] - a[1]);
  getElement("transitions").replaceChildren(...transitions.map(([name, count]) => createElement("li", "", getMessage("transition", { name, count }))));
  const [estimate, low, high] = [gain.net_fixed_rows, gain.net_fixed_low, gain.net_fixed_high].map((value) => Math.round(value) || 0);
  const sentences = [getMessage(`verdict_${gain.verdict}`)];
  if (gain.net_fixed_rows !== null && changedCount) sentences.push(getMessage("netGain", { estimate, low, high }));
  getElement("gain").textContent = sentences.join(getLanguage() === "zh" ? "" : " ");
  getElement("held-out").textContent = getMessage("heldOut", { count: gain.labelled_count, before: gain.correct_before, after: gain.correct_after });
}

// Resolves to false if the update fails or is aborted.
export async function applyPendingCorrections() {
  // Waiting, instead of aborting, keeps repeated key presses from filling the server's queue.
  while (activeUpdate) await activeUpdate;
  if (!dataset?.hasPendingCorrections()) return true;
  activeUpdate = statusLine.runTask(async (signal) => {
    statusLine.showMessage("updating", {}, { isPending: true });
    await dataset.updatePredictions(signal);
    statusLine.showMessage(null);
  }).finally(() => (activeUpdate = null));
  return activeUpdate;
}

getElement("update").addEventListener("click", applyPendingCorrections);
getElement("clear").addEventListener("click", () => getElement("clear-dialog").showModal());
getElement("cancel-clear").addEventListener("click", () => getElement("clear-dialog").close());

getElement("confirm-clear").addEventListener("click", () => {
  getElement("clear-dialog").close();
  statusLine.abortTask();
  clearCorrections();
  dataset?.history.splice(0);
  dataset?.resetPredictions();
  dispatchChange("correctionchange");
  dispatchChange("predictionchange");
  getElement(dataset ? "queue-text" : "file").focus(); // The button that opened the dialog is now hidden.
});

// Another tab changed the corrections.
addEventListener("storage", () => {
  loadCorrections();
  dispatchChange("correctionchange");
});

addEventListener("correctionchange", renderCounts);
addEventListener("predictionchange", renderUpdate);
addEventListener("datasetchange", () => {
  statusLine.abortTask();
  renderUpdate();
  applyPendingCorrections();
});
