// The map, its camera and what lies under the data.

import { rows } from "./api.js";
import { Countries } from "./countries.js";
import { say } from "./dom.js";
import { boxBetween, bulk, rounded, wrap } from "./geometry.js";
import { fetchLibrary, loadMapLibre } from "./libraries.js";
import { style } from "./style.js";
import { showError, Task } from "./tasks.js";

/** @typedef {import("maplibre-gl").Map} GLMap */

/** The fine outlines are five times the size, so they wait until somebody looks closely. */
const FINE_OUTLINES_ZOOM = 5;
const NO_OUTLINES_ZOOM = 13;
const MAX_LAT = 85;

/** @param {import("./libraries.js").Settings} settings */
export async function createMap(settings) {
  const maplibre = await loadMapLibre(settings);
  /** @type {GLMap} */
  let map;
  try {
    map = new maplibre.Map({
      container: "map",
      style: style(settings.basemap.url),
      minZoom: -1,
      maxZoom: 20,
      maxPitch: 0,
      dragRotate: false,
      boxZoom: false,
      attributionControl: false,
      // The default keeps the world as tall as the window, and so a phone could never show all of it.
      transformConstrain: ({ lng, lat }, zoom) => ({
        center: new maplibre.LngLat(lng, clampLat(lat)),
        zoom: Math.max(-1, Math.min(zoom, 20)),
      }),
    });
    map.touchZoomRotate.disableRotation();
    map.keyboard.disableRotation();
  } catch (cause) {
    throw new Error("the map needs WebGL 2, which this browser lacks or has turned off.", { cause });
  }
  map.on("error", ({ error }) => showError(`the map could not load something: ${error.message}`));
  map.addControl(new maplibre.NavigationControl({ showCompass: false }));
  map.addControl(new maplibre.ScaleControl());
  say("credit", settings.basemap.credit || "Outlines: Natural Earth");
  await map.once("style.load");
  showCountries(map, settings);
  return map;
}

/** @param {number} lat */
const clampLat = (lat) => Math.max(-MAX_LAT, Math.min(lat, MAX_LAT));

/**
 * Gives the map the outlines around its view. All the fine ones would hold it up for seconds.
 * @param {GLMap} map
 * @param {import("./libraries.js").Settings} settings
 */
function showCountries(map, settings) {
  const task = new Task();
  /** @type {Record<string, Promise<Countries>>} */
  const loaded = {};
  let shown = { name: "", box: [0, 0, 0, 0] };
  map.on("moveend", () => {
    const name = map.getZoom() >= FINE_OUTLINES_ZOOM ? "countries-10m.json" : "countries-50m.json";
    const view = map.getBounds().toArray().flat();
    const isShown = name === shown.name && view.every((edge, i) => (i < 2 ? edge >= shown.box[i] : edge <= shown.box[i]));
    if (isShown || map.getZoom() >= NO_OUTLINES_ZOOM) return;
    const margin = Math.max(view[2] - view[0], view[3] - view[1], 2);
    shown = { name, box: view.map((edge, i) => (i < 2 ? edge - margin : edge + margin)) };
    loaded[name] ??= fetchLibrary(settings, name).then(async (file) => new Countries(JSON.parse(await file.text())));
    task.run(async (signal) => {
      const countries = await loaded[name];
      signal.throwIfAborted();
      await draw(map, "countries", countries.near(shown.box).map(feature));
    });
  });
}

/**
 * @param {GeoJSON.Geometry} geometry
 * @returns {GeoJSON.Feature}
 */
export const feature = (geometry) => ({ type: "Feature", geometry, properties: null });

/**
 * @param {number[]} coordinates
 * @param {GeoJSON.GeoJsonProperties} properties
 * @returns {GeoJSON.Feature}
 */
export const dot = (coordinates, properties = null) => ({ ...feature({ type: "Point", coordinates }), properties });

/**
 * Replaces the features of one of the style's sources.
 * @param {GLMap} map
 * @param {string} id
 * @param {GeoJSON.Feature[]} features
 */
export async function draw(map, id, features) {
  const source = /** @type {import("maplibre-gl").GeoJSONSource} */ (map.getSource(id));
  await source.setData({ type: "FeatureCollection", features });
}

/**
 * @param {GLMap} map
 * @param {number[]} box
 */
export function fit(map, [west, south, east, north]) {
  const { clientWidth, clientHeight } = map.resize().getContainer();
  const padding = Math.min(clientWidth, clientHeight) / 16;
  map.fitBounds([west, clampLat(south), east, clampLat(north)], { padding, maxZoom: 15, animate: false });
}

/**
 * Returns the box around the bulk of a stream. Its extent will not do, for one bad fix makes that half the world.
 * So it closes in, counting ever finer cells.
 * @param {import("./api.js").Stream} stream
 * @param {AbortSignal} signal
 */
async function openingBox(stream, signal) {
  const CELLS_ACROSS = 128;
  const span = (/** @type {number[]} */ b) => Math.max(b[2] - b[0], b[3] - b[1]);
  let box = stream.bbox ?? [-180, -60, 180, 75];
  /** @type {import("./geometry.js").Weighted[]} */
  let cells = [];
  for (let last = Number.POSITIVE_INFINITY; span(box) < last / 8 && span(box) > 0.001; ) {
    last = span(box);
    const side = Number((last / CELLS_ACROSS).toPrecision(1));
    const bbox = boxBetween(box, box.slice(2));
    const params = { bbox: cells.length ? bbox.join() : "", by: `cell=${side}` };
    // What lies outside is still weighed, by its coarser cells.
    const outside = cells.filter(
      ({ lon, lat }) => lat < box[1] || lat >= box[3] || (lon - box[0] + 360) % 360 >= box[2] - box[0],
    );
    cells = outside.concat(await rows(stream.name, "count", { params, signal }));
    if (cells.length) box = bulk(cells, side);
  }
  return box;
}

/**
 * Keeps the camera and the view in step.
 * @param {GLMap} map
 * @param {import("./view.js").View} view
 */
export function startCamera(map, view) {
  const task = new Task();
  const camera = () => [rounded(wrap(map.getCenter().lng)), rounded(map.getCenter().lat), Number(map.getZoom().toFixed(2))];
  let isOpening = true;
  map.on("moveend", () => isOpening || view.set({ map: camera() }));
  view.on(["stream", "map"], async ({ stream, map: wanted }) => {
    task.stop();
    isOpening = wanted.length === 0;
    if (!isOpening) {
      if (wanted.join() !== camera().join()) map.jumpTo({ center: [wanted[0], wanted[1]], zoom: wanted[2] });
    } else if (stream) {
      await task.run(async (signal) => {
        try {
          fit(map, await openingBox(stream, signal));
        } finally {
          if (!signal.aborted) view.set({ map: camera() });
        }
      });
    }
  });
  view.on(["mode"], () => map.resize()); // by itself it would notice a frame later, and misplace a click meanwhile
}
