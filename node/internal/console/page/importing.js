// Importing a file: first a dry run, to show how it will be read, and then the real one.

import { json, Refusal } from "./api.js";
import { byId, make, onSubmit, showPairs, showTable, typed } from "./dom.js";
import { counted, grouped, readable } from "./format.js";
import { inWords, Task } from "./tasks.js";

/**
 * @typedef {object} Report
 * @property {number} [read]
 * @property {number} [written]
 * @property {{reason: string, rows: number, first: string[], hint?: string}[]} [reasons]
 * @property {{choices: Record<string, string[]>}[]} [mappings]
 * @property {import("./api.js").Point[]} [rows]
 */

/** A dry run of text in lines is given no more than this, which holds the rows that settle a mapping. */
const PREVIEW_BYTES = 8 << 20;
const TOPICS = ["rows", "id", "time", "lon", "lat", "attrs", "skip"];

/** @param {File} file */
async function previewOf(file) {
  if (file.size <= PREVIEW_BYTES || !/\.(csv|tsv|txt|ndjson|jsonl)$/i.test(file.name)) return file;
  const start = new Uint8Array(await file.slice(0, PREVIEW_BYTES).arrayBuffer());
  const end = start.lastIndexOf(10) + 1;
  return end && !start.includes(0) ? file.slice(0, end) : file; // UTF-16 has zeros, and cannot be cut so
}

/** @param {string} fileName */
function streamNameOf(fileName) {
  const name = fileName
    .toLowerCase()
    .replace(/\..*/, "")
    .replace(/[^a-z0-9_-]+/g, "-");
  return name.replace(/^[_-]+/, "").slice(0, 64) || "points";
}

/** @param {Report} report */
function rejections({ reasons = [] }) {
  return reasons.map(
    ({ reason, rows, first, hint }) => `${counted(rows, "row")} rejected: ${reason} (${first.join(", ")}). ${hint ?? ""}`,
  );
}

export class Importer {
  #dialog = typed("import-dialog", HTMLDialogElement);
  #picker = typed("import-file", HTMLInputElement);
  #stream = typed("import-stream", HTMLInputElement);
  #button = typed("import-run", HTMLButtonElement);
  #task = new Task();

  /** @param {(stream: string) => Promise<unknown>} onWritten */
  constructor(onWritten) {
    this.onWritten = onWritten;
    for (const id of ["import", "welcome-import"]) byId(id).onclick = () => this.#picker.click();
    this.#picker.onchange = () => this.#open();
    byId("import-flags").onchange = () => this.#preview();
    byId("import-cancel").onclick = () => this.#dialog.close();
    this.#dialog.onclose = () => {
      this.#task.stop();
      this.#picker.value = "";
    };
    this.#button.onclick = () => this.#stream.reportValidity() && this.#import(); // not by Enter, which only tries a mapping
    onSubmit("import-form", () => {});

    addEventListener("dragover", (event) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.add("dropping");
    });
    addEventListener("dragleave", () => document.body.classList.remove("dropping"));
    addEventListener("drop", (event) => {
      document.body.classList.remove("dropping");
      const files = event.dataTransfer?.files;
      if (!files?.length) return;
      event.preventDefault();
      this.#picker.files = files;
      this.#open();
    });
  }

  #open() {
    const file = this.#picker.files?.[0];
    if (!file) return;
    this.#stream.value = streamNameOf(file.name);
    byId("import-flags").replaceChildren();
    if (!this.#dialog.open) this.#dialog.showModal();
    this.#preview();
  }

  /**
   * Makes a field for each flag that the API describes.
   * @param {AbortSignal} signal
   */
  async #offerFlags(signal) {
    const { paths } = await json("openapi.json", { signal });
    /** @type {{name: string, in: string, description: string, schema: {type: string}}[]} */
    const parameters = paths["/v1/streams/{stream}/import"].post.parameters;
    const flags = parameters.filter((p) => p.in === "query" && !["name", "dry-run", "strict", "timeout"].includes(p.name));
    const field = (/** @type {typeof flags[0]} */ { name, description, schema }) => {
      const input = make("input", { name, type: schema.type === "boolean" ? "checkbox" : "text" });
      return make("label", {}, `--${name}: ${description.replaceAll("`", "")}`, input);
    };
    byId("import-flags").replaceChildren(...flags.map(field));
  }

  /**
   * Sends a file with the flags that are filled in.
   * @param {Blob} body
   * @param {import("./api.js").Params} params
   * @param {AbortSignal} signal
   * @returns {Promise<{report: Report, failure: string}>}
   */
  async #send(body, params, signal) {
    const fields = [...byId("import-flags").querySelectorAll("input")];
    const flags = Object.fromEntries(fields.map((f) => [f.name, f.type === "text" ? f.value : f.checked ? "true" : ""]));
    const request = { params: { ...flags, ...params, name: this.#picker.files?.[0].name }, body, signal };
    const stream = this.#stream.validity.valid ? this.#stream.value : "points"; // the form is not sent with a bad name, but a dry run is
    try {
      return { report: await json(`streams/${stream}/import`, request), failure: "" };
    } catch (error) {
      signal.throwIfAborted();
      return { report: error instanceof Refusal ? /** @type {Report} */ (error.reply) : {}, failure: inWords(error) };
    }
  }

  /**
   * @param {string[]} lines
   * @param {{failed?: boolean, mayImport?: boolean}} state
   */
  #tell(lines, { failed = false, mayImport = false } = {}) {
    Object.assign(byId("import-outcome"), { textContent: lines.filter(Boolean).join("\n"), className: failed ? "bad" : "" });
    this.#button.disabled = !mayImport;
  }

  #preview() {
    const file = this.#picker.files?.[0];
    if (!file) return;
    this.#tell(["Reading…"]);
    this.#task.run(async (signal) => {
      if (!byId("import-flags").hasChildNodes()) await this.#offerFlags(signal);
      const part = await previewOf(file);
      const { report, failure } = await this.#send(part, { "dry-run": "true" }, signal);
      showReading(report);
      if (failure) typed("import-options", HTMLDetailsElement).open = true;
      const good = `${grouped(report.written ?? 0)} of ${part === file ? "" : "the first "}${counted(report.read ?? 0, "row")} can be stored.`;
      this.#tell([failure || good, ...rejections(report)], { failed: Boolean(failure), mayImport: !failure });
    });
  }

  #import() {
    const file = this.#picker.files?.[0];
    if (!file) return;
    const stream = this.#stream.value;
    this.#tell(["Importing… Closing this stops it, and keeps what has been stored."]);
    this.#task.run(async (signal) => {
      const { report, failure } = await this.#send(file, {}, signal);
      const stored = report.written ? `Stored ${counted(report.written, "row")} in ${stream}.` : "";
      this.#tell([failure, stored, ...rejections(report)], { failed: Boolean(failure), mayImport: Boolean(failure) });
      if (report.written) await this.onWritten(stream);
      if (!failure && !report.reasons) this.#dialog.close();
    });
  }
}

/** @param {Report} report of a dry run */
function showReading({ mappings = [], rows = [] }) {
  const choices = TOPICS.map(
    (topic) => /** @type {[string, string]} */ ([topic, mappings.flatMap((m) => m.choices[topic] ?? []).join(", ")]),
  );
  showPairs(
    "import-mapping",
    choices.filter(([, text]) => text),
  );
  const names = [...new Set(rows.flatMap((row) => Object.keys(row.attrs ?? {})))];
  const cells = rows.map(({ id, time, lon, lat, attrs = {} }) =>
    [id, readable(time), lon, lat, ...names.map((name) => (Object.hasOwn(attrs, name) ? attrs[name] : ""))].map(String),
  );
  if (rows.length) showTable("import-rows", ["id", "time", "lon", "lat", ...names], cells);
  else byId("import-rows").replaceChildren();
}
