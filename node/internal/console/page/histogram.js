// The bars of the timeline: how wide each is, and how they are labelled.

import { DAY, HOUR, MINUTE, rfc3339, SECOND } from "./format.js";

/** @typedef {{start: number, step: number, bars: number}} Axis Bar i holds the times from start + i * step. */

const YEAR = 365.25 * DAY;
const STEPS = [
  ...[1, 2, 5, 10, 15, 30].map((n) => n * SECOND),
  ...[1, 2, 5, 10, 15, 30].map((n) => n * MINUTE),
  ...[1, 2, 3, 6, 12].map((n) => n * HOUR),
  ...[1, 2, 7, 14, 30, 90, 180].map((n) => n * DAY),
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 5000].map((n) => n * YEAR),
];

/** @param {number} least */
const stepOver = (least) => STEPS.find((step) => step >= least) ?? STEPS[STEPS.length - 1];

/**
 * Covers the times from first to last with about so many bars at most, whose edges are the server's.
 * @param {number} first
 * @param {number} last
 * @param {number} most
 * @returns {Axis}
 */
export function axisOf(first, last, most) {
  const step = stepOver((last - first) / most);
  const start = Math.floor(first / step) * step;
  return { start, step, bars: Math.floor((last - start) / step) + 1 };
}

/**
 * Returns about so many labels at most, each with its place from 0 to 1.
 * @param {Axis} axis
 * @param {number} most
 */
export function ticksOf({ start, step, bars }, most) {
  const span = step * bars;
  const every = stepOver(span / most);
  /** @type {{place: number, text: string}[]} */
  const ticks = [];
  for (let time = Math.floor(start / every) * every; time < start + span + every; time += every) {
    const tick = tickNear(time, every);
    const place = (tick.time - start) / span;
    if (place >= 0 && place < 1 - 0.4 / most && tick.text !== ticks.at(-1)?.text) ticks.push({ place, text: tick.text });
  }
  return ticks;
}

/**
 * @param {number} time
 * @param {number} every
 */
function tickNear(time, every) {
  if (every < DAY && time % DAY !== 0) return { time, text: rfc3339(time).slice(11, every < MINUTE ? 19 : 16) };
  if (every < 30 * DAY) return { time, text: rfc3339(time).slice(0, 10) };
  const date = new Date(time + 15 * DAY); // months and years are uneven, so it goes to the nearest one's start
  date.setUTCMonth(every < YEAR ? date.getUTCMonth() : 0, 1);
  return { time: date.setUTCHours(0, 0, 0, 0), text: date.toISOString().slice(0, every < YEAR ? 7 : 4) };
}

/**
 * Returns an SVG path of some of the bars, in a box that is 1 high and as wide as there are bars.
 * @param {number[]} counts
 */
export function barsPath(counts, from = 0, to = counts.length) {
  const most = Math.max(...counts);
  const bar = (/** @type {number} */ count, /** @type {number} */ i) =>
    count > 0 && i >= from && i < to ? `M${i + 0.1} 1v${-Math.max(count / most, 0.03).toFixed(3)}h.8V1z` : "";
  return counts.map(bar).join("");
}
