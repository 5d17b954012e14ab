// Drill-down: an element with `data-count` opens the embedded reviews that match its other `data-` attributes.
"use strict";

const PAGE_SIZE = 50;
const FIELDS = ["row", "text", "label", "status", "group", "date", "stars", "rating", "contradiction", "themes", "aspects"];

const getElement = (id) => document.getElementById(id);
const settings = JSON.parse(getElement("settings").textContent);
const dialog = getElement("reviews");
let data = null; // Parsed on first use, so that a large page opens quickly.
let selection = { reviews: [], count: 0 };
let results = [];

function loadData() {
  if (data) return;
  data = JSON.parse(getElement("data").textContent);
  data.reviews = data.reviews.map((values) => Object.fromEntries(FIELDS.map((name, index) => [name, values[index]])));
}

function translate(key, values = {}) {
  const message = (values.count === 1 && settings.messages[`${key}_one`]) || settings.messages[key];
  return message.replace(/{(\w+)}/g, (_, name) => values[name].toLocaleString("en"));
}

function createElement(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

const normalizeText = (text) => text.normalize("NFKC").toLowerCase();
const splitTerms = (query) => normalizeText(query).split(/\s+/).filter(Boolean);

function matchesFilter(review, filter) {
  const statuses = (filter.status ?? ("theme" in filter ? "counted unsure" : "counted")).split(" ");
  return (
    (filter.status === "any" || statuses.includes(data.statuses[review.status])) &&
    ["row", "label", "group", "rating", "contradiction"].every((name) => !(name in filter) || review[name] === +filter[name]) &&
    (!filter.start || review.date >= filter.start) &&
    (!filter.end || (review.date !== "" && review.date <= filter.end)) &&
    (!filter.theme || review.themes.includes(+filter.theme)) &&
    (!filter.aspect || review.aspects.includes(+filter.aspect)) &&
    (!filter.unthemed || review.themes.every((theme) => settings.themes[theme][1] !== "negative"))
  );
}

function formatRow(row) {
  if (settings.sources.length === 1) return translate("row", { row });
  const [source, firstRow] = settings.sources.findLast(([, first]) => first <= row);
  return translate("source_row", { source, row: row - firstRow + 1 });
}

function formatTitle(filter) {
  const parts = [
    settings.themes[filter.theme]?.[0],
    settings.aspects[filter.aspect],
    data.groups[filter.group],
    filter.start && (filter.start === filter.end ? filter.start : `${filter.start} – ${filter.end ?? ""}`),
    settings.classes[filter.label]?.[0],
    settings.messages[`excluded_${filter.status}`],
    filter.rating && translate(`dialog_rating_${filter.rating}`),
    filter.unthemed && translate("dialog_unthemed"),
    filter.row && formatRow(+filter.row),
  ];
  return parts.filter(Boolean).join(" · ") || translate("dialog_all");
}

function highlightTerms(text, terms) {
  if (!terms.length) return [text];
  const pattern = new RegExp(`(${terms.map((term) => term.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|")})`, "i");
  return text.split(pattern).map((part, index) => (index % 2 ? createElement("mark", "", part) : part));
}

function renderReview(review, terms) {
  const [label, colorClass] = settings.classes[review.label];
  const details = [
    label,
    settings.messages[`excluded_${data.statuses[review.status]}`],
    /^[\d.]+$/.test(review.stars) ? `${review.stars}★` : review.stars,
    review.date,
    formatRow(review.row),
    data.groups[review.group],
  ];
  const chips = review.themes.map((theme) => createElement("bdi", `chip ${settings.themes[theme][1]}`, settings.themes[theme][0]));
  const text = createElement("bdi", "", ...highlightTerms(review.text, terms));
  return createElement("blockquote", `on-${colorClass}`, text, createElement("cite", "", details.filter(Boolean).join(" · ")), ...chips);
}

function showNextPage() {
  const list = getElement("review-list");
  const terms = splitTerms(getElement("review-search").value);
  const page = results.slice(list.childElementCount, list.childElementCount + PAGE_SIZE);
  list.append(...page.map((review) => renderReview(review, terms)));
  getElement("show-more").hidden = list.childElementCount === results.length;
}

function searchReviews() {
  const terms = splitTerms(getElement("review-search").value);
  results = selection.reviews.filter((review) => {
    if (terms.length) review.searchText ??= normalizeText(`${review.text} ${data.groups[review.group] ?? ""}`);
    return terms.every((term) => review.searchText.includes(term));
  });
  const { count, reviews } = selection;
  getElement("review-count").textContent =
    translate(reviews.length < count ? "dialog_capped" : "dialog_count", { count, embedded: reviews.length }) +
    (terms.length ? translate("dialog_matches", { count: results.length }) : "");
  getElement("review-list").replaceChildren();
  showNextPage();
  dialog.scrollTop = 0;
}

function openReviews(filter) {
  loadData();
  selection = { reviews: data.reviews.filter((review) => matchesFilter(review, filter)), count: +filter.count };
  getElement("review-title").textContent = formatTitle(filter);
  getElement("review-search").value = "";
  dialog.showModal();
  searchReviews();
}

function filterGroups(query) {
  const terms = splitTerms(query);
  for (const item of document.querySelectorAll("#groups .group")) {
    const name = normalizeText(item.querySelector("bdi").textContent);
    item.hidden = !terms.every((term) => name.includes(term));
  }
  for (const details of document.querySelectorAll("#groups details")) {
    details.hidden = !details.querySelector(".group:not([hidden])");
    if (terms.length) details.open = true;
  }
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("[data-count], a[href^='#']");
  if (link?.dataset.count) {
    openReviews({ ...link.dataset });
  } else if (link) {
    event.preventDefault(); // In a notebook's frame, a fragment would resolve against the notebook's URL.
    getElement(link.hash.slice(1))?.scrollIntoView();
  } else if (event.target === dialog || event.target.id === "close") {
    dialog.close();
  }
});
document.addEventListener("keydown", (event) => {
  if (event.target.dataset?.count && ["Enter", " "].includes(event.key)) {
    event.preventDefault();
    event.target.click();
  }
});
getElement("review-search").addEventListener("input", searchReviews);
getElement("show-more").addEventListener("click", showNextPage);
getElement("group-search")?.addEventListener("input", (event) => filterGroups(event.target.value));
addEventListener("beforeprint", () => {
  const closed = document.querySelectorAll("details:not([open])");
  for (const details of closed) details.open = true;
  addEventListener("afterprint", () => closed.forEach((details) => (details.open = false)), { once: true });
});
for (const link of document.querySelectorAll("[data-count]")) Object.assign(link, { tabIndex: 0, role: "button" });
document.documentElement.classList.add("interactive");
