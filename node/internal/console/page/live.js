// Live mode: objects move as their points are written, and crossings of the fence are listed.

import { rows } from "./api.js";
import { byId, link, make, say } from "./dom.js";
import { counted, grouped, HOUR, parseTime, plural, readable, rfc3339 } from "./format.js";
import { dot, draw, feature } from "./map.js";
import { hasRegion, selectionOf } from "./selection.js";
import { sleep, Task } from "./tasks.js";
import { watch } from "./watch.js";

/**
 * @typedef {import("./api.js").Point} Point
 * @typedef {object} Mover
 * @property {Point} point its newest
 * @property {number[][]} trail the positions before that, oldest first
 * @property {number} heardAt by the page's clock; 0 if the point was stored before the watch began
 * @property {number} glideMs how long it takes from the end of its trail to its point
 */

/** Past this, the object that has been silent for longest is dropped. */
const MAX_OBJECTS = 20_000;
const MAX_EVENTS = 100;
const TRAIL_FIXES = 4;
const MAX_GLIDE_MS = 4000;
const MIN_FRAME_MS = 60;
const RATE_OVER_MS = 3000;

/**
 * @param {Mover} mover
 * @param {number} now
 */
function positionOf({ point, trail, heardAt, glideMs }, now) {
  const [lon, lat] = trail.at(-1) ?? [point.lon, point.lat];
  const done = Math.min((now - heardAt) / glideMs, 1);
  return [lon + (point.lon - lon) * done, lat + (point.lat - lat) * done];
}

export class Live {
  #following = new Task();
  #fencing = new Task();
  /** @type {Map<string, Mover>} the longest silent first */
  #movers = new Map();
  #received = 0;
  #rate = 0;
  #trouble = "";
  #changedAt = 0;

  /**
   * @param {import("./map.js").GLMap} map
   * @param {import("./view.js").View} view
   * @param {import("./object.js").ObjectCard} card
   */
  constructor(map, view, card) {
    this.map = map;
    this.view = view;
    this.card = card;
    view.on(["stream", "mode", "where"], (state) => this.#following.loop((signal) => this.#follow(state, signal)));
    view.on(["stream", "mode", "where", "bbox", "polygon"], (state) =>
      this.#fencing.loop((signal) => this.#fence(state, signal)),
    );
    view.on(["map"], () => {
      this.#changedAt = performance.now();
    });
  }

  /** @param {import("maplibre-gl").MapMouseEvent} click */
  pick({ point }) {
    const now = performance.now();
    let [nearest, least] = [/** @type {Point | null} */ (null), 14];
    for (const mover of this.#movers.values()) {
      const [lon, lat] = positionOf(mover, now);
      const pixels = this.map.project([this.#inViewedWorld(lon), lat]).dist(point);
      if (pixels < least) [nearest, least] = [mover.point, pixels];
    }
    this.card.show(nearest);
    this.view.set({ id: nearest?.id ?? "" });
  }

  /** @param {number} lon */
  #inViewedWorld(lon) {
    return lon + 360 * Math.round((this.map.getCenter().lng - lon) / 360);
  }

  /**
   * @param {import("./view.js").State} state
   * @param {AbortSignal} signal
   */
  async #follow({ stream, mode, where }, signal) {
    this.#movers.clear();
    [this.#rate, this.#trouble] = [0, "Connecting"];
    draw(this.map, "live", []);
    if (!stream || mode !== "live") return;
    const row = (/** @type {Point} */ point) => {
      this.#received++;
      this.#move(point, performance.now());
    };
    const trouble = (/** @type {string} */ why) => {
      this.#trouble = why;
    };
    // Those heard in the stream's last hour are there from the start.
    const from = rfc3339(Math.max(Math.min(Date.parse(stream.last ?? "9999"), Date.now()) - HOUR, parseTime("0001-01-01")));
    const seed = async () => {
      for (const point of await rows(stream.name, "latest", { params: { from, where }, signal }, MAX_OBJECTS))
        this.#move(point, 0);
    };
    await Promise.all([
      watch(stream.name, { params: { where }, signal }, { row, trouble }),
      seed(),
      this.#animate(signal),
      this.#measure(signal),
    ]);
  }

  /**
   * @param {Point} point
   * @param {number} heardAt
   */
  #move(point, heardAt) {
    const last = this.#movers.get(point.id);
    if (last && Date.parse(point.time) < Date.parse(last.point.time) + (heardAt ? 0 : 1)) return; // a late point moves nothing
    const continues = last && Math.abs(last.point.lon - point.lon) < 180;
    const trail = continues ? [...last.trail.slice(1 - TRAIL_FIXES), positionOf(last, heardAt)] : [];
    const glideMs = last?.heardAt ? Math.max(1, Math.min(heardAt - last.heardAt, MAX_GLIDE_MS)) : 1000;
    this.#movers.delete(point.id);
    this.#movers.set(point.id, { point, trail, heardAt, glideMs });
    if (this.#movers.size > MAX_OBJECTS) this.#movers.delete(this.#movers.keys().next().value ?? "");
    this.#changedAt = performance.now();
    if (point.id === this.view.state.id) this.card.show(point);
  }

  /** @param {AbortSignal} signal */
  async #measure(signal) {
    for (;;) {
      const [received, since] = [this.#received, performance.now()];
      await sleep(RATE_OVER_MS, signal);
      this.#rate = (1000 * (this.#received - received)) / (performance.now() - since);
    }
  }

  /** @param {AbortSignal} signal */
  async #animate(signal) {
    for (let drawnAt = 0; ; ) {
      const start = performance.now();
      const count = this.#movers.size;
      const rate = this.#rate < 10 ? Number(this.#rate.toFixed(1)) : Math.round(this.#rate);
      const state = rate < 10 ? `${rate} ${plural(rate, "point")} a second` : `${counted(rate, "point")} a second`;
      say("live-objects", grouped(count));
      say("live-state", `${plural(count, "object")} · ${this.#trouble || (rate ? state : "watching")}`);
      if (drawnAt < this.#changedAt + MAX_GLIDE_MS && !document.hidden) {
        await draw(this.map, "live", this.#features(start));
        drawnAt = start;
      }
      await sleep(Math.max(MIN_FRAME_MS, 2 * (performance.now() - start)), signal); // it leaves most of the time to the rest
    }
  }

  /** @param {number} now */
  #features(now) {
    const bounds = this.map.getBounds();
    const radius = Math.max(1.5, 5.5 - 1.1 * Math.log10(this.#movers.size + 1));
    /** @type {GeoJSON.Feature[]} */
    const features = [];
    for (const mover of this.#movers.values()) {
      const at = positionOf(mover, now);
      if (!bounds.contains([this.#inViewedWorld(at[0]), at[1]])) continue;
      features.push(dot(at, { radius, heard: mover.heardAt > 0 }));
      if (mover.trail.length) features.push(feature({ type: "LineString", coordinates: [...mover.trail, at] }));
    }
    return features;
  }

  /**
   * @param {import("./view.js").State} state
   * @param {AbortSignal} signal
   */
  async #fence(state, signal) {
    const list = byId("events");
    list.replaceChildren();
    say("events-note", hasRegion(state) ? "Connecting" : "Draw one to see who enters and leaves it.");
    if (!state.stream || state.mode !== "live" || !hasRegion(state)) return;
    const row = (/** @type {Point & {event: string}} */ { event, id, time }) => {
      const kind = make("span", { className: event === "enter" ? "good" : "bad" }, event);
      const object = link(id, () => this.view.set({ id }));
      list.prepend(make("li", {}, kind, object, make("span", { className: "note" }, readable(time).slice(0, 19))));
      list.children[MAX_EVENTS]?.remove();
    };
    const trouble = (/** @type {string} */ why) => say("events-note", why || "Crossings, newest first:");
    await watch(state.stream.name, { ...selectionOf(state, { from: "", to: "", events: "true" }), signal }, { row, trouble });
  }
}
