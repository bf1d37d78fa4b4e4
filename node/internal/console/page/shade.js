// Turns the tiles in view into colours, on one scale.

/** Cells across a tile, as the server counts them. */
export const CELLS = 128;

const STOPS = [
  [52, 56, 140],
  [112, 58, 168],
  [196, 66, 150],
  [250, 118, 92],
  [255, 190, 96],
  [255, 250, 214],
];

/** 256 colours from few points to many, as red, green, blue and alpha. */
export const RAMP = Uint8ClampedArray.from({ length: 256 * 4 }, (_, i) => {
  const at = ((i >> 2) / 256) * (STOPS.length - 1);
  const [low, high] = [STOPS[Math.floor(at)], STOPS[Math.floor(at) + 1]];
  return i % 4 === 3 ? 255 : low[i % 4] + (high[i % 4] - low[i % 4]) * (at % 1);
});

/**
 * @param {number} x
 * @param {number} y
 */
export function cellOf(x, y) {
  const index = (/** @type {number} */ share) => Math.max(0, Math.min(Math.floor(share * CELLS), CELLS - 1));
  return index(y) * CELLS + index(x);
}

/**
 * Counts a tile by cell, so that one of points looks like its neighbour of cells.
 * @param {import("./mvt.js").Marks} marks
 */
export function gridOf({ x, y, count }) {
  const grid = new Float64Array(CELLS * CELLS);
  for (let i = 0; i < x.length; i++) grid[cellOf(x[i], y[i])] += count[i];
  return grid;
}

/**
 * Fits a logarithmic scale to some grids. The few fullest cells are depots, and are not allowed to darken the rest.
 * @param {Float64Array[]} grids
 */
export function scaleOf(grids) {
  const counts = Float64Array.from(grids.flatMap((grid) => Array.from(grid.filter(Boolean)))).sort();
  const most = Math.max(counts[Math.floor(counts.length * 0.995)] ?? 0, 4);
  // Where few cells are filled, each must stand out by itself.
  const floor = 0.55 * Math.max(0, 1 - Math.sqrt(counts.length / 40_000));
  // The wider the range, the more of the ramp goes to its top, or a whole city would be white.
  const bend = Math.max(1, 0.6 * Math.log10(most));
  const level = (/** @type {number} */ count) =>
    Math.round(255 * (floor + (1 - floor) * Math.min(Math.log(count) / Math.log(most), 1) ** bend));
  return { most, level, filled: counts.length };
}
