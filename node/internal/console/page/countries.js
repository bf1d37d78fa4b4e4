// Country outlines, out of TopoJSON.

/**
 * @typedef {{type: "Polygon", arcs: number[][]} | {type: "MultiPolygon", arcs: number[][][]}} Country
 * @typedef {{transform: {scale: number[], translate: number[]}, arcs: number[][][], objects: {countries: {geometries: Country[]}}}} Topology
 */

/**
 * Keeps a line from jumping across the map at the antimeridian.
 * @param {number[][]} line
 */
function unbroken(line) {
  let last = line[0][0];
  return line.map(([lon, lat]) => {
    last = lon + 360 * Math.round((last - lon) / 360);
    return [last, lat];
  });
}

/**
 * Closes a ring that goes round the south pole, as Antarctica's coast does.
 * @param {number[][]} ring
 */
function closed(ring) {
  const [first, last] = [ring[0], ring[ring.length - 1]];
  return Math.abs(last[0] - first[0]) < 180 ? ring : [...ring, [last[0], -90], [first[0], -90], first];
}

/**
 * Returns the land as polygons, and the coasts and borders as lines.
 * @param {Topology} topology
 * @returns {GeoJSON.Geometry[]}
 */
export function outlines({ transform: { scale, translate }, arcs, objects }) {
  const lines = arcs.map((steps) => {
    let [x, y] = [0, 0];
    return steps.map(([dx, dy]) => {
      [x, y] = [x + dx, y + dy];
      return [x * scale[0] + translate[0], y * scale[1] + translate[1]];
    });
  });
  const ring = (/** @type {number[]} */ indexes) =>
    closed(unbroken(indexes.flatMap((i) => (i < 0 ? lines[~i].toReversed() : lines[i]))));
  const isPole = (/** @type {number[][]} */ r) => r.every(([, lat]) => lat < -89.9);
  const polygons = objects.countries.geometries.flatMap((c) => (c.type === "Polygon" ? [c.arcs] : c.arcs));
  return [
    ...polygons.map((rings) => ({
      type: /** @type {const} */ ("Polygon"),
      coordinates: rings.map(ring).filter((r) => !isPole(r)),
    })),
    ...lines.map((line) => ({ type: /** @type {const} */ ("LineString"), coordinates: unbroken(line) })),
  ];
}
