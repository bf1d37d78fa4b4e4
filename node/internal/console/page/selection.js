// What the view selects: its filters, its counts and visits, and the ways to take it away.

import { call, rows, whole } from "./api.js";
import { addrOf, commandLine } from "./command.js";
import { byId, link, make, onSubmit, say, showTable, typed } from "./dom.js";
import { counted, duration, grouped, plural, readable } from "./format.js";
import { ringOf, within } from "./geometry.js";
import { Task } from "./tasks.js";

/** @typedef {import("./view.js").View} View */

const MAX_VISITS = 500;

/** @type {(keyof import("./view.js").State)[]} */
const SELECTING = ["stream", "mode", "from", "to", "where", "bbox", "polygon"];

/** @param {import("./view.js").State} state */
export const hasRegion = (state) => ringOf(state).length > 0;

/**
 * Returns the request that selects what a view does.
 * @param {import("./view.js").State} state
 * @param {import("./api.js").Params} more
 */
export function selectionOf(state, more = {}) {
  const { bbox, polygon, from, to, where } = state;
  return { params: { bbox: bbox.join(), from, to, where, ...more }, body: polygon.length ? within(ringOf(state)) : undefined };
}

/** @param {View} view */
export function startFilters(view) {
  const input = typed("filter-text", HTMLInputElement);
  const checking = new Task();
  onSubmit("filter", () =>
    checking.run(async (signal) => {
      const condition = input.value.trim();
      // The server's parser is the only one. Asking about no time at all tries it for nothing.
      await rows(view.state.stream?.name ?? "", "count", { params: { where: condition, to: "0001-01-02" }, signal });
      view.set({ where: [...new Set([...view.state.where, condition])] });
      input.value = "";
    }),
  );
  view.on(["stream"], ({ stream }) => {
    byId("filter-names").replaceChildren(...(stream?.attrs ?? []).map((name) => make("option", { value: `${name} = ` })));
    input.placeholder = stream?.attrs.length ? "An attribute, as in speed > 10" : "This stream has no attributes";
  });
  view.on(["where"], ({ where }) => {
    const chip = (/** @type {string} */ condition) => {
      const onclick = () => view.set({ where: where.filter((other) => other !== condition) });
      return make("li", {}, condition, make("button", { className: "quiet", ariaLabel: `Remove ${condition}`, onclick }, "✕"));
    };
    byId("filters").replaceChildren(...where.map(chip));
  });
}

/** @param {View} view */
export function startCounts(view) {
  const [total, region] = [new Task(), new Task()];
  const clearTotal = () => {
    say("total", "…");
    say("total-of", "");
  };
  view.on(["stream", "mode", "from", "to", "where"], ({ stream, mode, from, to, where }) => {
    if (!stream || mode !== "explore") return total.stop();
    total.run(async (signal) => {
      const [{ count }] = await rows(stream.name, "count", { params: { from, to, where }, signal });
      const isPart = from || to || where.length;
      say("total", grouped(count));
      say("total-of", isPart ? `of ${counted(Math.max(count, stream.points), "point")}` : plural(count, "point"));
    }, clearTotal);
  });
  view.on(SELECTING, (state) => {
    byId("region-card").hidden = !hasRegion(state);
    say("region-points", "…");
    say("region-objects", "");
    const { stream } = state;
    if (!stream || state.mode !== "explore" || !hasRegion(state)) return region.stop();
    region.run(async (signal) => {
      const [{ count }] = await rows(stream.name, "count", { ...selectionOf(state), signal });
      say("region-points", grouped(count));
      const [objects] = await rows(stream.name, "count", { ...selectionOf(state, { distinct: "true" }), signal });
      say("region-objects", `${plural(count, "point")} of ${counted(objects.count, "object")}`);
    });
  });
}

/** @param {View} view */
export function startVisits(view) {
  const task = new Task();
  view.on(SELECTING, () => {
    task.stop();
    byId("visit-list").replaceChildren();
  });
  byId("visits").onclick = () =>
    task.run(async (signal) => {
      /** @type {{id: string, from: string, to: string, points: number}[]} */
      const visits = await rows(view.state.stream?.name ?? "", "visits", { ...selectionOf(view.state), signal }, MAX_VISITS + 1);
      const cells = visits
        .slice(0, MAX_VISITS)
        .map(({ id, from, to, points }) => [
          link(id, () => view.set({ id })),
          readable(from).slice(0, 16),
          duration(Date.parse(to) - Date.parse(from)),
          grouped(points),
        ]);
      showTable("visit-list", ["object", "from", "for", "points"], cells);
      const note =
        visits.length > MAX_VISITS
          ? `The first ${MAX_VISITS}, by id. octrail visits lists them all.`
          : counted(visits.length, "visit");
      byId("visit-list").prepend(make("p", { className: "note" }, note));
    });
}

/**
 * @param {View} view
 * @param {import("./libraries.js").Settings} settings
 */
export function startExport(view, settings) {
  view.on(SELECTING, (state) => {
    say("command", commandLine(["query", state.stream?.name ?? ""], selectionOf(state, { addr: addrOf(settings) })));
    say("copy", "Copy as a command");
  });
  byId("copy").onclick = async () => {
    try {
      await navigator.clipboard.writeText(byId("command").textContent ?? "");
      say("copy", "Copied");
    } catch {
      getSelection()?.selectAllChildren(byId("command")); // only a secure origin has a clipboard
      say("copy", "Selected: now copy it");
    }
  };
  const downloading = new Task();
  byId("download").onclick = () =>
    downloading.run(async (signal) => {
      const [name, format] = [view.state.stream?.name, typed("format", HTMLSelectElement).value];
      const response = await call(`streams/${name}/query`, { ...selectionOf(view.state, { format }), signal });
      const href = URL.createObjectURL(await whole(response.blob()));
      make("a", { href, download: `${name}.${format}` }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    });
}
