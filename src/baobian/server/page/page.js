// Entry point: language switching and token sign-in.
import { ApiError, StatusLine, fetchApi, getElement, loadModelInfo, modelInfo } from "./common.js";
import { renderDownloads } from "./downloads.js";
import { getLanguage, getMessage, toggleLanguage } from "./i18n.js";
import { renderQueue } from "./queue.js";
import { renderReview } from "./review.js";
import { renderSpreadsheet } from "./spreadsheet.js";
import { renderTable } from "./table.js";
import { renderUpdate } from "./update.js";

const statusLine = new StatusLine("page-message");

function renderPage() {
  const isChinese = getLanguage() === "zh";
  document.documentElement.lang = isChinese ? "zh-Hans" : "en";
  for (const element of document.querySelectorAll("[data-i18n]")) element.textContent = getMessage(element.dataset.i18n);
  Object.assign(getElement("language"), { textContent: getMessage("otherLanguage"), lang: isChinese ? "en" : "zh-Hans" });
  statusLine.render();
  if (!modelInfo) return;
  for (const render of [renderReview, renderSpreadsheet, renderQueue, renderUpdate, renderTable, renderDownloads]) render();
}

function setSignedIn(isSignedIn) {
  getElement("tools").hidden = !isSignedIn;
  getElement("sign-in").hidden = isSignedIn;
}

async function signIn() {
  await loadModelInfo();
  setSignedIn(true);
  dispatchEvent(new Event("signedin"));
  renderPage();
}

addEventListener("signedout", () => {
  sessionStorage.removeItem("baobian-token");
  setSignedIn(false);
  getElement("token").focus();
});

getElement("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  statusLine.runTask(async () => {
    const token = getElement("token").value.trim();
    if (!/^[!-~]+$/.test(token)) throw new ApiError("bad_token"); // Not a valid header value.
    sessionStorage.setItem("baobian-token", token);
    await signIn();
    getElement("token").value = "";
    getElement("review").focus();
  });
});

getElement("language").addEventListener("click", () => {
  toggleLanguage();
  renderPage();
});

renderPage();
signIn().catch((error) => error.code === "bad_token" || statusLine.showError(error));
