// Country outlines, out of TopoJSON.

/**
 * @typedef {{type: "Polygon", arcs: number[][]} | {type: "MultiPolygon", arcs: number[][][]}} Country
 * @typedef {object} Topology
 * @property {{scale: number[], translate: number[]}} transform
 * @property {number[][][]} arcs the stretches of coast and border, each as steps from position to position
 * @property {{countries: {geometries: Country[]}}} objects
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

/** @param {number[][]} positions */
function boxAround(positions) {
  const box = [180, 90, -180, -90];
  for (const position of positions) {
    for (let axis = 0; axis < 2; axis++) {
      box[axis] = Math.min(box[axis], position[axis]);
      box[axis + 2] = Math.max(box[axis + 2], position[axis]);
    }
  }
  return box;
}

export class Countries {
  /** @param {Topology} topology whose steps it turns into positions */
  constructor({ transform: { scale, translate }, arcs, objects }) {
    for (const arc of arcs) {
      let [x, y] = [0, 0];
      for (const step of arc) {
        x += step[0];
        y += step[1];
        step[0] = x * scale[0] + translate[0];
        step[1] = y * scale[1] + translate[1];
      }
    }
    this.arcs = arcs.map((line) => ({ line, box: boxAround(line) }));
    const cornersOf = (/** @type {number} */ i) => {
      const { box } = this.arcs[i < 0 ? ~i : i];
      return [box.slice(0, 2), box.slice(2)];
    };
    this.polygons = objects.countries.geometries
      .flatMap((country) => (country.type === "Polygon" ? [country.arcs] : country.arcs))
      .map((rings) => ({ rings, box: boxAround(rings.flat().flatMap(cornersOf)) }));
  }

  /**
   * Returns the land that meets a box as polygons, and the coasts and borders as lines.
   * @param {number[]} box whose longitudes may go past the world's
   * @returns {GeoJSON.Geometry[]}
   */
  near([west, south, east, north]) {
    const meets = (/** @type {{box: number[]}} */ { box }) =>
      box[1] <= north && box[3] >= south && Math.ceil((west - box[2]) / 360) <= Math.floor((east - box[0]) / 360);
    const ring = (/** @type {number[]} */ indexes) =>
      closed(unbroken(indexes.flatMap((i) => (i < 0 ? this.arcs[~i].line.toReversed() : this.arcs[i].line))));
    const isPole = (/** @type {number[][]} */ r) => r.every(([, lat]) => lat < -89.9);
    return [
      ...this.polygons.filter(meets).map(({ rings }) => ({
        type: /** @type {const} */ ("Polygon"),
        coordinates: rings.map(ring).filter((r) => !isPole(r)),
      })),
      ...this.arcs.filter(meets).map(({ line }) => ({ type: /** @type {const} */ ("LineString"), coordinates: unbroken(line) })),
    ];
  }
}
