// The selected points, as a density that resolves into dots.
//
// The tiles are not given to the map as a vector source. That would draw each as it came, at twice the size, and
// could not colour them by what else is in view. Here a frame is shown whole, which also keeps playback steady.

import { call, queryString, whole } from "./api.js";
import { byId, say, typed } from "./dom.js";
import { compact } from "./format.js";
import { dot, draw } from "./map.js";
import { readTile } from "./mvt.js";
import { CELLS, cellOf, gridOf, RAMP, scaleOf } from "./shade.js";
import { corners, SHEETS } from "./style.js";
import { Task } from "./tasks.js";

/**
 * @typedef {{x: number, y: number, marks: import("./mvt.js").Marks, grid: Float64Array}} Tile
 * @typedef {ReturnType<typeof scaleOf>} Scale
 */

/** Up to so many marks in view are drawn one by one. */
const MAX_DOTS = 12_000;
const MAX_TILES_IN_VIEW = 80;
const CACHED_TILES = 3 * MAX_TILES_IN_VIEW;

const lonOf = (/** @type {number} */ x, /** @type {number} */ z) => (x / 2 ** z) * 360 - 180;
const latOf = (/** @type {number} */ y, /** @type {number} */ z) =>
  (Math.atan(Math.sinh(Math.PI * (1 - (2 * y) / 2 ** z))) * 180) / Math.PI;

/**
 * Returns the tiles in view, at the zoom that makes a cell about two pixels wide.
 * @param {import("./map.js").GLMap} map
 * @param {number} z
 * @returns {{z: number, places: {x: number, y: number}[]}}
 */
function cover(map, z = Math.max(0, Math.round(map.getZoom() + (devicePixelRatio > 1 ? 1.5 : 1.2)))) {
  const bounds = map.getBounds();
  const across = 2 ** z;
  const column = (/** @type {number} */ lon) => Math.floor(((lon + 180) / 360) * across);
  const row = (/** @type {number} */ lat) => {
    const y = (1 - Math.asinh(Math.tan((lat * Math.PI) / 180)) / Math.PI) / 2;
    return Math.max(0, Math.min(Math.floor(y * across), across - 1));
  };
  const places = [];
  const west = column(bounds.getWest());
  for (let x = west; x <= Math.min(column(bounds.getEast()), west + across - 1); x++) {
    for (let y = row(bounds.getNorth()); y <= row(bounds.getSouth()); y++) {
      places.push({ x: ((x % across) + across) % across, y });
    }
  }
  return places.length > MAX_TILES_IN_VIEW ? cover(map, z - 1) : { z, places };
}

export class Density {
  #task = new Task();
  /** @type {Map<string, import("./mvt.js").Marks>} least recently used first */
  #cache = new Map();

  /** Resolves when the newest frame has been drawn, to whether it was. */
  drawn = Promise.resolve(true);

  /**
   * @param {import("./map.js").GLMap} map
   * @param {import("./view.js").View} view
   */
  constructor(map, view) {
    this.map = map;
    view.on(["stream"], () => this.#cache.clear());
    view.on(["stream", "mode", "from", "to", "where", "map"], (state) => {
      this.drawn = this.#task.run((signal) => this.#show(state, signal));
    });
    view.on(["mode", "id"], ({ mode, id }) => {
      const strength = mode === "explore" && !id ? 1 : 0.45;
      for (const sheet of SHEETS) {
        map.setPaintProperty(sheet, "raster-opacity", strength);
        map.setPaintProperty(sheet, "raster-saturation", mode === "cluster" ? -1 : 0);
      }
      map.setPaintProperty("dots", "circle-opacity", 0.9 * strength);
    });
  }

  /**
   * @param {import("./view.js").State} state
   * @param {AbortSignal} signal
   */
  async #show({ stream, mode, from, to, where, map }, signal) {
    const { z, places } = cover(this.map);
    const params = { explore: { from, to, where }, live: { where } }[mode] ?? {};
    const load = async (/** @type {{x: number, y: number}} */ { x, y }) => {
      const marks = await this.#marks(`streams/${stream?.name}/tiles/${z}/${x}/${y}.mvt`, params, signal);
      return { x, y, marks, grid: gridOf(marks) };
    };
    let tiles = /** @type {Tile[]} */ ([]);
    try {
      if (stream && map.length) tiles = await Promise.all(places.map(load));
    } finally {
      // After a failure it draws nothing, since the last frame is of something else.
      if (!signal.aborted) await this.#paint(tiles, z, mode === "explore");
    }
  }

  /**
   * @param {string} path
   * @param {import("./api.js").Params} params
   * @param {AbortSignal} signal
   */
  async #marks(path, params, signal) {
    const key = `${path}?${queryString(params)}`;
    const marks =
      this.#cache.get(key) ?? readTile(new Uint8Array(await whole((await call(path, { params, signal })).arrayBuffer())));
    this.#cache.delete(key);
    this.#cache.set(key, marks);
    if (this.#cache.size > CACHED_TILES) this.#cache.delete(this.#cache.keys().next().value ?? "");
    return marks;
  }

  /**
   * @param {Tile[]} tiles from west to east
   * @param {number} z
   * @param {boolean} withLegend
   */
  async #paint(tiles, z, withLegend) {
    const scale = scaleOf(tiles.map((tile) => tile.grid));
    const marks = tiles.reduce((sum, tile) => sum + tile.marks.x.length, 0);
    const asDots = marks <= MAX_DOTS;
    const sides = [tiles.filter((t) => t.x >= tiles[0].x), tiles.filter((t) => t.x < tiles[0].x)];
    SHEETS.forEach((id, side) => {
      const shows = !asDots && sides[side].length > 0;
      const source = /** @type {import("maplibre-gl").ImageSource} */ (this.map.getSource(id));
      if (shows) source.updateImage(sheet(sides[side], z, scale));
      this.map.setLayoutProperty(id, "visibility", shows ? "visible" : "none");
    });
    showLegend(scale, withLegend && marks > 0);
    await draw(this.map, "dots", asDots ? dots(tiles, z, scale) : []);
  }
}

/**
 * Paints a rectangle of tiles, a pixel for each cell.
 * @param {Tile[]} tiles the first in the north-west, and the last in the south-east
 * @param {number} z
 * @param {Scale} scale
 */
function sheet(tiles, z, { level }) {
  const [first, last] = [tiles[0], tiles[tiles.length - 1]];
  const cells = new ImageData((last.x - first.x + 1) * CELLS, (last.y - first.y + 1) * CELLS);
  const [pixels, colours] = [new Uint32Array(cells.data.buffer), new Uint32Array(RAMP.buffer)];
  for (const { x, y, grid } of tiles) {
    const corner = (y - first.y) * CELLS * cells.width + (x - first.x) * CELLS;
    grid.forEach((count, i) => {
      if (count) pixels[corner + Math.floor(i / CELLS) * cells.width + (i % CELLS)] = colours[level(count)];
    });
  }
  const box = [lonOf(first.x, z), latOf(last.y + 1, z), lonOf(last.x + 1, z), latOf(first.y, z)];
  return { image: doubled(cells), coordinates: corners(box) };
}

/**
 * The map blurs an image as it stretches it, and less so a large one.
 * @param {ImageData} image
 */
function doubled(image) {
  const canvas = Object.assign(document.createElement("canvas"), { width: 2 * image.width, height: 2 * image.height });
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d", { willReadFrequently: true }));
  context.putImageData(image, 0, 0);
  Object.assign(context, { imageSmoothingEnabled: false, globalCompositeOperation: "copy" });
  context.drawImage(canvas, 0, 0, image.width, image.height, 0, 0, canvas.width, canvas.height);
  return canvas;
}

/**
 * @param {Tile[]} tiles
 * @param {number} z
 * @param {Scale} scale
 */
function dots(tiles, z, { level, filled }) {
  const radius = Math.max(1.5, Math.min(5 - 0.9 * Math.log10(filled + 1), 4));
  const all = tiles.flatMap(({ x, y, marks, grid }) =>
    marks.x.map((dx, i) => ({
      position: [lonOf(x + dx, z), latOf(y + marks.y[i], z)],
      shade: level(grid[cellOf(dx, marks.y[i])]),
    })),
  );
  return all
    .sort((a, b) => a.shade - b.shade)
    .map(({ position, shade }) => dot(position, { radius, colour: `rgb(${RAMP.subarray(4 * shade, 4 * shade + 3)})` }));
}

/**
 * @param {Scale} scale
 * @param {boolean} shows
 */
function showLegend({ most, level }, shows) {
  const ramp = RAMP.slice(4 * level(1));
  const canvas = typed("legend-ramp", HTMLCanvasElement);
  canvas.width = ramp.length / 4;
  canvas.getContext("2d")?.putImageData(new ImageData(ramp, canvas.width), 0, 0);
  say("legend-most", `${compact(most)}+ points a cell`);
  byId("legend").hidden = !shows;
}
