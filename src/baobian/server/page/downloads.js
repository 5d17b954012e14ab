// The downloads. Each is built on request, from the current options and corrections.
import { ApiError, StatusLine, getElement, getPackOptions, setOptions } from "./common.js";
import { dataset } from "./dataset.js";
import { getLanguage, getMessage } from "./i18n.js";
import { getColumnParameters, getFileStem, uploadFiles } from "./spreadsheet.js";
import { applyPendingCorrections } from "./update.js";

const form = getElement("download-form");
const fields = form.elements;
const reportLink = getElement("report-link");
const statusLine = new StatusLine("download-message");
let blobUrl = null;

export function renderDownloads() {
  setOptions(fields.aspects, [["", getMessage("automatic")], ...getPackOptions()]);
  getElement("download-model").hidden = getElement("download-themes").hidden = !dataset;
  getElement("custom-ratings").hidden = fields.ratings.value !== "custom";
  statusLine.render();
}

function createBlobUrl(blob) {
  URL.revokeObjectURL(blobUrl);
  return (blobUrl = URL.createObjectURL(blob));
}

function saveBlob(blob, suffix) {
  const name = `${getFileStem()}-${suffix}`;
  Object.assign(document.createElement("a"), { href: createBlobUrl(blob), download: name }).click();
  statusLine.showMessage("downloaded", { name });
}

const getCorrectionParameters = () => (dataset?.countCorrections() ? { corrections: JSON.stringify(dataset.getCorrectionsByRow()) } : {});

async function fetchReport(format, signal) {
  const parameters = {
    ...getColumnParameters(["text_column", "by", "date", "label_column"]),
    ...getCorrectionParameters(),
    ...Object.fromEntries(["aspects", "date_order", "period"].map((name) => [name, fields[name].value])),
    ratings: fields.ratings.value === "custom" ? fields.custom_ratings.value : fields.ratings.value,
    keep_repeats: fields.keep_repeats.checked,
    show_contacts: fields.show_contacts.checked,
    language: getLanguage(),
    format,
  };
  const response = await uploadFiles("report", parameters, signal).catch((error) => {
    if (!error.message.includes("`date_order`")) throw error;
    fields.date_order.focus();
    throw new ApiError("selectDateOrder", error.message);
  });
  return response.blob();
}

const DOWNLOAD_HANDLERS = {
  async "download-labelled"(signal) {
    const format = fields.format.value;
    const themes = fields.themes.checked;
    const parameters = { ...getColumnParameters(["text_column"]), ...getCorrectionParameters(), format, themes };
    const blob = await (await uploadFiles("labelled", themes ? parameters : { ...parameters, theme_file: "" }, signal)).blob();
    saveBlob(blob, `labelled.${blob.type === "application/zip" ? "zip" : format}`);
  },
  async "open-report"(signal) {
    Object.assign(reportLink, { href: createBlobUrl(await fetchReport("html", signal)), hidden: false });
    statusLine.showMessage("reportReady");
    // A browser blocks a window that opens long after the click, so the link remains as well.
    if (navigator.userActivation.isActive) reportLink.click();
    else if (document.activeElement === getElement("open-report")) reportLink.focus();
  },
  "download-report": async (signal) => saveBlob(await fetchReport("html", signal), "report.html"),
  "download-workbook": async (signal) => saveBlob(await fetchReport("xlsx", signal), "report.xlsx"),
  "download-model": async (signal) => saveBlob(await (await dataset.postCorrections("model", signal)).blob(), "model.baobian"),
  "download-themes": () => saveBlob(new Blob([dataset.rows.theme_file], { type: "application/toml" }), "themes.toml"),
};

for (const [id, handler] of Object.entries(DOWNLOAD_HANDLERS)) {
  getElement(id).addEventListener("click", () =>
    statusLine.runTask(async (signal) => {
      reportLink.hidden = true;
      statusLine.showMessage("preparing", {}, { isPending: true });
      // Updating first keeps the table on the page equal to the download.
      const isUpdated = await applyPendingCorrections();
      signal.throwIfAborted();
      if (!isUpdated) throw new ApiError("updateFailed");
      await handler(signal);
    }),
  );
}

function discardResult() {
  statusLine.abortTask();
  reportLink.hidden = true;
  renderDownloads();
}

form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", discardResult);
addEventListener("datasetchange", discardResult);
addEventListener("columnchange", discardResult);
addEventListener("correctionchange", () => reportLink.hidden || discardResult());
addEventListener("fileschange", () => (fields.date_order.value = fields.ratings.value = ""));
