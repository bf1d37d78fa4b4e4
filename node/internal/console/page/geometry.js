// Regions and extents, in degrees. A box is W,S,E,N.

/** @typedef {{lon: number, lat: number, count: number}} Weighted */

/** @param {number} lon */
export const wrap = (lon) => (Math.abs(lon) <= 180 ? lon : lon - 360 * Math.round(lon / 360));

/** @param {number} degrees */
export const rounded = (degrees) => Number(degrees.toFixed(6));

/**
 * Returns the box between two corners as the server takes it, with W > E across the antimeridian.
 * @param {number[]} a
 * @param {number[]} b
 */
export function boxBetween(a, b) {
  const [west, east] = [Math.min(a[0], b[0]), Math.max(a[0], b[0])];
  const sides = east - west >= 360 ? [-180, 180] : [wrap(west), wrap(east)];
  return [sides[0], Math.min(a[1], b[1]), sides[1], Math.max(a[1], b[1])].map(rounded);
}

/**
 * Returns the closed ring of a region, or an empty one.
 * @param {{bbox: number[], polygon: number[]}} region
 */
export function ringOf({ bbox, polygon }) {
  const [west, south, , north] = bbox;
  const east = bbox[2] < west ? bbox[2] + 360 : bbox[2];
  const flat = bbox.length ? [west, south, east, south, east, north, west, north] : polygon;
  const ring = flat.flatMap((lon, i) => (i % 2 ? [] : [[lon, flat[i + 1]]]));
  return ring.concat(ring.slice(0, 1));
}

/**
 * Adds vertices to a line. The server's edges are straight in degrees, and so are curves on the map.
 * @param {number[][]} line
 */
export function curved(line) {
  const STEPS = 16;
  return line.flatMap(([lon, lat], i) => {
    const next = line[i + 1];
    if (!next) return [[lon, lat]];
    return Array.from({ length: STEPS }, (_, s) => [lon + ((next[0] - lon) * s) / STEPS, lat + ((next[1] - lat) * s) / STEPS]);
  });
}

/**
 * Keeps the part of a closed ring that is on the near side of longitude 180 or -180.
 * @param {number[][]} ring
 * @param {number} edge
 */
function cutAt(ring, edge) {
  const keeps = (/** @type {number} */ lon) => lon / edge <= 1;
  const kept = ring.slice(1).flatMap(([lon, lat], i) => {
    const [lastLon, lastLat] = ring[i];
    const crossing = [edge, lastLat + ((lat - lastLat) * (edge - lastLon)) / (lon - lastLon)];
    return [...(keeps(lon) === keeps(lastLon) ? [] : [crossing]), ...(keeps(lon) ? [[lon, lat]] : [])];
  });
  return kept.concat(kept.slice(0, 1));
}

/**
 * Returns a ring as GeoJSON, with a polygon on each side of the antimeridian.
 * @param {number[][]} ring
 */
export function within(ring) {
  const parts = [-720, -360, 0, 360, 720].map((shift) => {
    const shifted = ring.map(([lon, lat]) => [lon + shift, lat]);
    return cutAt(cutAt(shifted, 180), -180).map((position) => position.map(rounded));
  });
  const hasWidth = (/** @type {number[][]} */ part) => part.some(([lon]) => lon !== part[0][0]);
  return JSON.stringify({ type: "MultiPolygon", coordinates: parts.filter(hasWidth).map((part) => [part]) });
}

/**
 * Returns the least of some weighted values, those between which most of the weight lies, and the greatest.
 * @param {[value: number, weight: number][]} values
 */
function spread(values) {
  const TAIL = 0.05;
  const sorted = values.toSorted((a, b) => a[0] - b[0]);
  const total = sorted.reduce((sum, [, weight]) => sum + weight, 0);
  const [least, low, high, most] = [0, TAIL, 1 - TAIL, 1].map((share) => {
    let sum = 0;
    for (const [value, weight] of sorted) {
      sum += weight;
      if (sum >= share * total) return value;
    }
    return Number.NaN;
  });
  return { least, low, high, most };
}

/**
 * Returns the box around some cells, but on a side where they stray far, only around their bulk.
 * Its east is past 180 if it crosses the antimeridian.
 * @param {Weighted[]} cells at least one, each by its south-west corner
 * @param {number} side of a cell; 0 for positions
 */
export function bulk(cells, side) {
  // A receiver with no fix says 0,0. If there is anything real there, it has neighbours.
  const located = cells.filter((c) => c.lon !== 0 || c.lat !== 0);
  const along = (/** @type {(cell: Weighted) => number} */ value) =>
    spread((located.length ? located : cells).map((c) => [value(c), c.count]));
  const [plain, pacific] = [along((c) => c.lon), along((c) => (c.lon < 0 ? c.lon + 360 : c.lon))];
  const [x, y] = [pacific.high - pacific.low < (plain.high - plain.low) / 2 ? pacific : plain, along((c) => c.lat)];
  const reach = 2 * Math.max(x.high - x.low, y.high - y.low) + side;
  const [[west, east], [south, north]] = [x, y].map(({ least, low, high, most }) => [
    low - least <= reach ? least : low,
    most - high <= reach ? most : high,
  ]);
  return [west, south, east + side, Math.min(north + side, 90)];
}
