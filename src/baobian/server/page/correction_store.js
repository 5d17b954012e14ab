// The user's labels, in localStorage. Each has its own key, so that tabs do not overwrite each other's.
// The key contains the review's text, so a label follows its review when rows, sheets or files change.
const KEY_PREFIX = "baobian-correction:";

const labelByText = new Map(); // Also holds the labels that localStorage rejected.
const unsavedTexts = new Set();

export const getCorrections = () => labelByText;

export const hasUnsavedCorrections = () => unsavedTexts.size > 0;

export function loadCorrections() {
  for (const text of labelByText.keys()) if (!unsavedTexts.has(text)) labelByText.delete(text);
  for (const key of Object.keys(localStorage)) {
    const text = key.slice(KEY_PREFIX.length);
    if (key.startsWith(KEY_PREFIX) && !unsavedTexts.has(text)) labelByText.set(text, localStorage.getItem(key));
  }
}

// An undefined `label` removes the correction.
export function saveCorrection(text, label) {
  unsavedTexts.delete(text);
  labelByText.delete(text);
  localStorage.removeItem(KEY_PREFIX + text);
  if (label === undefined) return;
  labelByText.set(text, label);
  try {
    localStorage.setItem(KEY_PREFIX + text, label);
  } catch {
    unsavedTexts.add(text); // The storage quota is exceeded.
  }
}

export function clearCorrections() {
  loadCorrections();
  for (const text of [...labelByText.keys()]) saveCorrection(text, undefined);
}

loadCorrections();
