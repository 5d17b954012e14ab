// Language selection and message lookup. A message's {name} placeholders are replaced with values.
const fetchJson = async (name) => (await fetch(new URL(name, import.meta.url))).json();
const [MESSAGES, CAUSES] = await Promise.all(["messages.json", "causes.json"].map(fetchJson));

let locale = localStorage.getItem("baobian-language") ?? navigator.language;

export const getLanguage = () => (locale.startsWith("zh") ? "zh" : "en");

export function toggleLanguage() {
  locale = getLanguage() === "zh" ? "en" : "zh";
  localStorage.setItem("baobian-language", locale);
}

export const hasMessage = (key) => Object.hasOwn(MESSAGES, key);

export function getMessage(key, values = {}) {
  return MESSAGES[key][getLanguage()].replace(/{(\w+)}/g, (_, name) => values[name].toLocaleString());
}

// Return the Chinese text of a server's English error `detail`, or null in English or for an unlisted error.
// causes.json maps a regular expression to a template, whose $1 and $2 are the expression's groups.
export function translateCause(detail) {
  if (getLanguage() !== "zh") return null;
  for (const [pattern, template] of Object.entries(CAUSES)) {
    const match = new RegExp(pattern, "s").exec(detail);
    if (match) return template.replace(/\$(\d)/g, (_, group) => match[group]);
  }
  return null;
}
