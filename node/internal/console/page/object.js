// One object, found by a click or by its id: the attributes of a point, and its track.

import { json, rows } from "./api.js";
import { byId, onSubmit, say, showPairs, typed } from "./dom.js";
import { counted, distance, duration, MINUTE, readable, SECOND } from "./format.js";
import { bulk, rounded, wrap } from "./geometry.js";
import { dot, draw, fit } from "./map.js";
import { Task } from "./tasks.js";

/** @typedef {import("./api.js").Point} Point */

const REACH_PIXELS = 12;

/** A longer track is thinned to about this. */
const MAX_FIXES = 50_000;

export class ObjectCard {
  #picking = new Task();
  #describing = new Task();
  #tracking = new Task();
  /** @type {Point | null} */
  #point = null;
  /** @type {GeoJSON.Feature<GeoJSON.LineString>[]} */
  #lines = [];
  #tracked = Promise.resolve(true);

  /**
   * @param {import("./map.js").GLMap} map
   * @param {import("./view.js").View} view
   */
  constructor(map, view) {
    this.map = map;
    this.view = view;
    byId("object-close").onclick = () => view.set({ id: "" });
    byId("object-fit").onclick = () => this.#fit();
    onSubmit("search", async () => {
      view.set({ id: typed("search-id", HTMLInputElement).value });
      if (await this.#tracked) this.#fit();
    });
    // Another stream may have the same id.
    view.on(["stream"], () => {
      this.#picking.stop();
      this.show(null);
    });
    view.on(["stream", "id"], (state) => this.#open(state));
    view.on(["stream", "mode", "id", "from", "to"], (state) => {
      const clear = () => this.#clearTrack();
      this.#tracked = this.#tracking.run((signal) => this.#track(state, signal), clear);
    });
  }

  /**
   * Opens the object at a click. It asks the server, since a cell of the density does not say who is in it.
   * @param {import("maplibre-gl").MapMouseEvent} click
   */
  pick({ lngLat, point }) {
    const { stream, from, to, where } = this.view.state;
    const radius = `${lngLat.distanceTo(this.map.unproject([point.x + REACH_PIXELS, point.y])).toFixed(2)}m`;
    const params = { near: [wrap(lngLat.lng), lngLat.lat].map(rounded).join(), radius, k: 1, from, to, where };
    this.#picking.run(async (signal) => {
      const [found] = await rows(stream?.name ?? "", "nearest", { params, signal });
      if (found) this.show(found);
      this.view.set({ id: found?.id ?? "" });
    });
  }

  /** @param {Point | null} point */
  show(point) {
    this.#describing.stop();
    this.#point = point;
    draw(this.map, "picked", point ? [dot([point.lon, point.lat])] : []);
    if (!point) return showPairs("object-point", []);
    showPairs("object-point", [
      ["time", readable(point.time)],
      ["lon, lat", `${point.lon}, ${point.lat}`],
      ...Object.entries(point.attrs ?? {}).map(([name, value]) => /** @type {[string, string]} */ ([name, String(value)])),
    ]);
  }

  /** @param {import("./view.js").State} state */
  #open({ stream, id }) {
    byId("object-card").hidden = id === "";
    say("object-id", id);
    say("object-track", "");
    if (id) byId("object").scrollIntoView({ block: "nearest" });
    if (id === this.#point?.id) return;
    this.show(null);
    if (!stream || !id) return;
    this.#describing.run(async (signal) => {
      const [last] = await rows(stream.name, "latest", { params: { id }, signal });
      this.show(last ?? null);
    });
  }

  /**
   * @param {import("./view.js").State} state
   * @param {AbortSignal} signal
   */
  async #track({ stream, mode, id, from, to }, signal) {
    const params = mode === "explore" ? { id, from, to } : { id };
    const [summary] =
      stream && id && mode !== "cluster"
        ? await rows(stream.name, "track", { params: { ...params, summary: "true" }, signal })
        : [];
    if (!summary) {
      this.#lines = [];
      say("object-track", params.from || params.to ? "It has no points in this time range." : "No object has this id.");
    } else {
      const span = Date.parse(summary.to) - Date.parse(summary.from);
      const seconds = (/** @type {number} */ ms) => `${Math.ceil(Math.min(ms / SECOND, 1e9))}s`;
      const isLong = summary.points > MAX_FIXES && span > 0;
      // A silence is one that is long for this object: a storm reports every six hours.
      const gap = seconds(Math.max(30 * MINUTE, (5 * span) / Math.min(summary.points, MAX_FIXES)));
      const shape = { lines: "true", format: "geojson", gap, every: isLong ? seconds(span / MAX_FIXES) : "" };
      this.#lines = (await json(`streams/${stream?.name}/track`, { params: { ...params, ...shape }, signal })).features;
      const words = `${counted(summary.points, "point")}, ${distance(summary.distance_m)} in ${duration(span)}`;
      say("object-track", isLong ? `${words}; drawn thinned` : words);
    }
    byId("object-fit").hidden = !summary;
    await draw(this.map, "track", this.#lines);
  }

  #clearTrack() {
    this.#lines = [];
    say("object-track", "");
    byId("object-fit").hidden = true;
    draw(this.map, "track", []);
  }

  #fit() {
    const fixes = this.#lines.flatMap((line) => line.geometry.coordinates.map(([lon, lat]) => ({ lon, lat, count: 1 })));
    if (fixes.length) fit(this.map, bulk(fixes, 0));
  }
}
