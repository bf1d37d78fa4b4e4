// The cluster: its nodes and groups, and how one shard of the stream is cut among them.

import { json, Refusal } from "./api.js";
import { byId, link, make, say, showTable, typed } from "./dom.js";
import { compact, counted, readable } from "./format.js";
import { draw } from "./map.js";
import { inWords, sleep, Task } from "./tasks.js";

/**
 * @typedef {{id: number, leader: string, replicas: string[], caught_up: string[]}} Group
 * @typedef {{name: string, zone: string, state: string, full?: boolean}} Node
 * @typedef {{healthy: boolean, problems?: string[], transfers?: string[], warnings?: string[], nodes: Node[], groups: Group[]}} Status
 * @typedef {{id: number, from: string, to: string, group: number, points: number, bytes: number}} Subdomain
 * @typedef {Subdomain & {rate: number}} Loaded
 */

const POLL_MS = 2000;
const COLOURS = ["#5fd6a4", "#ff9d5c", "#7fb2ff", "#f078c0", "#e9dc6b", "#b195ff", "#62dde8", "#ff7b72", "#a9d66b"];

/** @param {number} group */
const colourOf = (group) => COLOURS[group % COLOURS.length];

/** @param {number} group */
function groupLabel(group) {
  const swatch = make("span", { className: "swatch" });
  swatch.style.background = colourOf(group);
  return make("span", {}, swatch, String(group));
}

/**
 * @param {Loaded[]} subdomains
 * @param {"points" | "rate"} what
 */
function sum(subdomains, what) {
  return compact(Math.round(subdomains.reduce((total, s) => total + s[what], 0)));
}

export class Cluster {
  #task = new Task();
  #shard = typed("shard", HTMLSelectElement);
  /** @type {Loaded[]} */
  #subdomains = [];
  #readAt = 0;
  /** @type {{key: string, features: GeoJSON.Feature[]}} those of the shard, and which subdomains they are */
  #outlines = { key: "", features: [] };
  #chosen = 0;

  /**
   * @param {import("./map.js").GLMap} map
   * @param {import("./view.js").View} view
   */
  constructor(map, view) {
    this.map = map;
    const restart = () => this.#task.loop((signal) => this.#poll(view.state, signal));
    this.#shard.onchange = restart;
    view.on(["stream", "mode"], () => {
      [this.#subdomains, this.#outlines] = [[], { key: "", features: [] }];
      this.#shard.replaceChildren();
      this.#showShard();
      restart();
    });
  }

  /** @param {import("maplibre-gl").MapMouseEvent} click */
  pick({ point }) {
    this.#choose(this.map.queryRenderedFeatures(point, { layers: ["subdomains"] })[0]?.properties.id);
  }

  /** @param {number} id */
  #choose(id) {
    this.#chosen = id;
    this.#showShard();
  }

  /**
   * @param {import("./view.js").State} state
   * @param {AbortSignal} signal
   */
  async #poll({ stream, mode }, signal) {
    while (stream && mode === "cluster") {
      // The nodes matter most when the subdomains cannot be described, so neither waits on the other's success.
      const [status, shard] = await Promise.allSettled([json("status", { signal }), this.#readShard(stream.name, signal)]);
      signal.throwIfAborted();
      if (status.status === "fulfilled") this.#showStatus(status.value);
      else Object.assign(byId("health"), { className: "bad", textContent: "Unknown" });
      const { problems, transfers, warnings } = status.status === "fulfilled" ? status.value : /** @type {Status} */ ({});
      const failures = [status, shard].flatMap((outcome) => (outcome.status === "rejected" ? [outcome.reason] : []));
      const lines = new Set([failures, problems ?? [], transfers ?? [], warnings ?? []].flat().map(inWords));
      byId("problems").replaceChildren(...[...lines].map((line) => make("li", {}, line)));
      if (failures.some((error) => error instanceof Refusal && [401, 403].includes(error.status))) return;
      await sleep(POLL_MS, signal);
    }
  }

  /**
   * @param {string} stream
   * @param {AbortSignal} signal
   */
  async #readShard(stream, signal) {
    /** @type {Subdomain[]} */
    const all = await json(`streams/${stream}/subdomains`, { signal });
    const before = new Map(this.#subdomains.map((s) => [s.id, s.points]));
    const seconds = (performance.now() - this.#readAt) / 1000;
    this.#readAt = performance.now();
    this.#subdomains = all.map((s) => ({ ...s, rate: Math.max(s.points - (before.get(s.id) ?? s.points), 0) / seconds }));

    const starts = [...new Set(all.filter((s) => s.points > 0).map((s) => s.from))].sort().reverse();
    if (this.#shard.length !== starts.length + 1) {
      const picked = starts.includes(this.#shard.value) ? this.#shard.value : "";
      const options = starts.map((from) => new Option(`from ${readable(from).slice(0, 16)}`, from));
      this.#shard.replaceChildren(new Option("newest shard", ""), ...options);
      this.#shard.value = picked;
    }
    const at = this.#shard.value || starts[0];
    const key = `${at} ${all.map((s) => s.id)}`;
    if (at && key !== this.#outlines.key) {
      const { features } = await json(`streams/${stream}/outlines`, { params: { at }, signal });
      this.#outlines = { key, features };
    }
    this.#showShard();
  }

  /** The load is the rate while there is one, and otherwise the points held. */
  #showShard() {
    const geometries = new Map(this.#outlines.features.map((f) => [f.properties?.id, f.geometry]));
    const shown = this.#subdomains.filter((s) => geometries.has(s.id));
    const measure = shown.some((s) => s.rate > 0) ? "rate" : "points";
    const most = Math.max(1, ...shown.map((s) => s[measure]));
    const features = shown.map((s) => ({
      type: /** @type {const} */ ("Feature"),
      geometry: /** @type {GeoJSON.Geometry} */ (geometries.get(s.id)),
      properties: { id: s.id, colour: colourOf(s.group), load: s[measure] / most, chosen: s.id === this.#chosen },
    }));
    draw(this.map, "subdomains", features);
    const cells = shown.map((s) => [
      link(`${s.id === this.#chosen ? "▸ " : ""}${s.id}`, () => this.#choose(s.id)),
      groupLabel(s.group),
      sum([s], "points"),
      sum([s], "rate"),
    ]);
    showTable("subdomains", ["id", "group", "points", "a second"], cells);
  }

  /** @param {Status} status */
  #showStatus({ healthy, nodes, groups }) {
    Object.assign(byId("health"), { className: healthy ? "good" : "bad", textContent: healthy ? "Healthy" : "Unhealthy" });
    say("health-of", `${counted(nodes.length, "node")}, ${counted(groups.length, "group")}`);
    const held = (/** @type {Group[]} */ some) => this.#subdomains.filter((s) => some.some((g) => g.id === s.group));
    const judged = (/** @type {string} */ text, /** @type {boolean} */ isGood) =>
      make("span", { className: isGood ? "good" : "bad" }, text);
    const nodeCells = nodes.map(({ name, zone, state, full }) => {
      const own = groups.filter((g) => g.replicas.includes(name));
      const behind = own.filter((g) => !g.caught_up.includes(name)).length;
      return [
        zone ? `${name} (${zone})` : name,
        judged(full ? `${state}, full` : state, state === "up" && !full),
        judged(behind ? `in ${counted(behind, "group")}` : "none", behind === 0),
        sum(held(own), "rate"),
      ];
    });
    showTable("nodes", ["name", "state", "lag", "a second"], nodeCells);
    const groupCells = groups.map((g) => [
      groupLabel(g.id),
      g.leader || judged("none", false),
      judged(`${g.caught_up.length} of ${g.replicas.length}`, g.caught_up.length === g.replicas.length),
      sum(held([g]), "points"),
      sum(held([g]), "rate"),
    ]);
    showTable("groups", ["id", "leader", "caught up", "points", "a second"], groupCells);
  }
}
