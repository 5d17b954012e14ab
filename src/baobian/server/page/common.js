// API client and DOM helpers. User text is inserted only as text nodes, never as markup.
import { getLanguage, getMessage, hasMessage, translateCause } from "./i18n.js";

export const getElement = (id) => document.getElementById(id);

export function createElement(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

// Replace the [value, text] options of `select`, keeping the selected value if it still exists.
export function setOptions(select, options) {
  const selected = select.value;
  select.replaceChildren(...options.map(([value, text]) => new Option(text, value, false, String(value) === selected)));
}

export let modelInfo = null; // The response of /model, once the user is signed in.

export async function loadModelInfo() {
  modelInfo = await (await fetchApi("model")).json();
}

export const getClassPolarity = (index) => modelInfo.polarities[index] ?? "other";

// Only positive, neutral and negative are translated. Other labels stay as they are in the model's output files.
export function formatClass(index) {
  const label = modelInfo.labels[index];
  return label === modelInfo.polarities[index] ? getMessage(label) : modelInfo.names[index];
}

export function getPackOptions() {
  const bundledPacks = ["product", "restaurant", "hotel"];
  return Object.keys(modelInfo.aspects).map((name) => [name, bundledPacks.includes(name) ? getMessage(name) : name]);
}

export class ApiError extends Error {
  constructor(code, detail = "") {
    super(detail);
    this.code = code;
  }
}

// `path` is relative, so that the page works under a reverse proxy's path prefix.
export async function fetchApi(path, options = {}) {
  const token = sessionStorage.getItem("baobian-token");
  const headers = token ? { authorization: `Bearer ${token}` } : {};
  const response = await fetch(path, { ...options, headers }).catch(() => {
    throw new ApiError("unreachable");
  });
  if (response.ok) return response;
  if (response.status === 401) dispatchEvent(new Event("signedout"));
  // Error responses from a proxy are not JSON.
  const { error, detail } = await response.json().catch(() => ({
    error: { 413: "too_large", 429: "busy", 502: "unreachable", 503: "busy" }[response.status],
    detail: `HTTP ${response.status}`,
  }));
  throw new ApiError(error, detail);
}

// Replace the `parameter` names in a server message with the labels of the matching form fields.
export const replaceParameterNames = (text) =>
  text
    .replace(/([Pp])ass (?=`)/g, (_, initial) => (initial === "P" ? "Set " : "set "))
    .replace(/`(\w+)`/g, (match, name) => (hasMessage(name) ? `“${getMessage(name)}”` : match));

// Progress and error text. `render` redraws it in the current language.
export class StatusLine {
  constructor(id) {
    this.element = getElement(id);
    // The sign-in form replaces the tools after a 401, and the error is obsolete once they are shown again.
    addEventListener("signedin", () => this.errorCode === "bad_token" && this.showMessage(null));
  }

  showMessage(key, values, { isPending = false, detail = null } = {}) {
    this.errorCode = null;
    this.render = () => {
      this.element.classList.toggle("error", detail !== null);
      this.element.replaceChildren(...(isPending ? [createElement("progress", "")] : []), ...(key ? [getMessage(key, values)] : []));
      const cause = detail && translateCause(detail);
      if (cause) this.element.append(createElement("span", "cause", replaceParameterNames(cause)));
      else if (detail) this.element.append(Object.assign(createElement("small", "", replaceParameterNames(detail)), { lang: "en" }));
    };
    this.render();
  }

  showError(error) {
    const hidesDetail = ["bad_token", "busy"].includes(error.code);
    this.showMessage(hasMessage(error.code) ? error.code : "failed", {}, { detail: hidesDetail ? "" : error.message });
    this.errorCode = error.code;
    this.onError?.(error);
  }

  render() {}

  // Abort the previous task, so that its response cannot overwrite a newer one, and run `task(signal)`.
  // Resolves to whether it succeeded.
  async runTask(task) {
    this.abortTask();
    const { signal } = (this.abortController = new AbortController());
    try {
      await task(signal);
      return true;
    } catch (error) {
      if (!signal.aborted) this.showError(error);
      return false;
    }
  }

  abortTask() {
    this.abortController?.abort();
    this.showMessage(null);
  }
}

export const formatPercent = (fraction) => fraction.toLocaleString(getLanguage(), { style: "percent" });
