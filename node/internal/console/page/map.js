// The map, its camera and what lies under the data.

import { rows } from "./api.js";
import { outlines } from "./countries.js";
import { say } from "./dom.js";
import { boxBetween, bulk, rounded, wrap } from "./geometry.js";
import { fetchLibrary, loadMapLibre } from "./libraries.js";
import { style } from "./style.js";
import { showError, Task } from "./tasks.js";

/** @typedef {import("maplibre-gl").Map} GLMap */

/** The fine outlines are five times the size, so they wait until somebody looks closely. */
const FINE_OUTLINES_ZOOM = 5;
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
 * @param {GLMap} map
 * @param {import("./libraries.js").Settings} settings
 */
function showCountries(map, settings) {
  const task = new Task();
  let shown = "";
  map.on("moveend", () => {
    const wanted = map.getZoom() >= FINE_OUTLINES_ZOOM ? "countries-10m.json" : "countries-50m.json";
    if (wanted === shown || shown === "countries-10m.json" || map.getZoom() >= 13) return;
    shown = wanted;
    task.run(async (signal) => {
      const text = await (await fetchLibrary(settings, wanted)).text();
      signal.throwIfAborted();
      await draw(map, "countries", outlines(JSON.parse(text)).map(feature));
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
  for (let last = Number.POSITIVE_INFINITY; span(box) < last / 8 && span(box) > 0.001; ) {
    last = span(box);
    const side = Number((last / CELLS_ACROSS).toPrecision(1));
    const bbox = boxBetween(box, box.slice(2)).join();
    const cells = await rows(stream.name, "count", { params: { bbox, by: `cell=${side}` }, signal });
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
}
