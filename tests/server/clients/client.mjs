// Posts texts.json and uploads reviews.csv as a form, in the working directory. Argument: the base URL.
import { readFile, writeFile } from "node:fs/promises";

const form = new FormData();
form.append("file", new Blob([await readFile("reviews.csv")]), "reviews.csv");
for (const [path, body, output] of [
  ["predict", await readFile("texts.json"), "results.json"],
  ["table/labelled", form, "labelled.csv"],
]) {
  const response = await fetch(new URL(path, process.argv[2]), { method: "POST", body });
  await writeFile(output, await response.bytes());
}
