// What is being looked at. It lives in the URL's fragment, and every other module follows it.

import { queryString } from "./api.js";

/**
 * @typedef {object} State
 * @property {import("./api.js").Stream | null} stream
 * @property {string} mode explore, live or cluster
 * @property {string} from empty for no bound, as is to
 * @property {string} to
 * @property {string[]} where
 * @property {string} id of the object whose track is shown
 * @property {number[]} bbox W,S,E,N, or empty
 * @property {number[]} polygon lon,lat,lon,lat…, or empty. Longitudes go past 180 where it crosses the antimeridian
 * @property {number[]} map lon,lat,zoom, or empty for the stream's own extent
 */

export const MODES = ["explore", "live", "cluster"];

/** Browsers limit how often a page may change its URL. */
const WRITE_URL_MS = 300;

/** @returns {Omit<State, "stream" | "mode">} */
export const unselected = () => ({ from: "", to: "", where: [], id: "", bbox: [], polygon: [], map: [] });

/**
 * Reads a fragment, leaving out what makes no sense.
 * @param {string} fragment
 * @param {import("./api.js").Stream[]} streams
 * @returns {State}
 */
export function parseFragment(fragment, streams) {
  const params = new URLSearchParams(fragment.replace(/^#/, ""));
  const text = (/** @type {string} */ name) => params.get(name) ?? "";
  const numbers = (/** @type {string} */ name, /** @type {(count: number) => boolean} */ fits) => {
    const list = text(name).split(",").map(Number);
    const isOnMap = (/** @type {number} */ n, /** @type {number} */ i) => Math.abs(n) <= (i % 2 ? 90 : 720);
    return fits(list.length) && list.every(isOnMap) ? list : [];
  };
  const mode = MODES.includes(text("mode")) ? text("mode") : MODES[0];
  const stream = streams.find((s) => s.name === text("stream"));
  if (!stream) return { ...unselected(), mode, stream: streams.find((s) => s.points > 0) ?? streams[0] ?? null };
  const bbox = numbers("bbox", (count) => count === 4);
  return {
    stream,
    mode,
    from: text("from"),
    to: text("to"),
    where: params.getAll("where"),
    id: text("id"),
    bbox,
    polygon: numbers("polygon", (count) => bbox.length === 0 && count >= 6 && count % 2 === 0),
    map: numbers("map", (count) => count === 3),
  };
}

/** @param {State} state */
export function formatFragment({ stream, mode, bbox, polygon, map, ...rest }) {
  const lists = { bbox: bbox.join(), polygon: polygon.join(), map: map.join() };
  const text = queryString({ stream: stream?.name, mode: mode === MODES[0] ? "" : mode, ...rest, ...lists });
  return `#${text.replaceAll("%2C", ",").replaceAll("%3A", ":")}`;
}

export class View {
  /** @type {Readonly<State>} */
  state = parseFragment("", []);
  /** @type {{keys: (keyof State)[], listener: (state: State) => void}[]} */
  #listeners = [];
  #timer = 0;

  /**
   * Calls a listener after each change to any of some keys.
   * @param {(keyof State)[]} keys
   * @param {(state: State) => void} listener
   */
  on(keys, listener) {
    this.#listeners.push({ keys, listener });
  }

  /** @param {Partial<State>} change */
  set(change) {
    const before = this.state;
    const after = { ...before, ...change };
    this.state = after;
    const differs = (/** @type {keyof State} */ key) =>
      key === "stream" ? before.stream !== after.stream : JSON.stringify(before[key]) !== JSON.stringify(after[key]);
    for (const { keys, listener } of this.#listeners) {
      if (keys.some(differs)) listener(this.state);
    }
    clearTimeout(this.#timer);
    this.#timer = window.setTimeout(() => history.replaceState(null, "", formatFragment(this.state)), WRITE_URL_MS);
  }
}
