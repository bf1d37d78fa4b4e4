// The map's sources and layers, from the bottom up. Other modules only give them data.

/** @typedef {import("maplibre-gl").LayerSpecification} Layer */

const SEA = "#0a0e17";
const LAND = "#151b29";
const COAST = "#2d3750";
const TRACK = "#6fe3ff";
const REGION = "#ffffff";

/** The density is two images, one for each side of the antimeridian. */
export const SHEETS = ["density-west", "density-east"];

/** @type {Layer[]} */
const ground = [
  // The outlines are good to some hundreds of metres, so they fade before they put ships on land.
  {
    id: "land",
    type: "fill",
    source: "countries",
    filter: ["==", ["geometry-type"], "Polygon"],
    paint: { "fill-color": ["interpolate", ["linear"], ["zoom"], 11, LAND, 13, SEA], "fill-antialias": false },
  },
  {
    id: "coasts",
    type: "line",
    source: "countries",
    filter: ["==", ["geometry-type"], "LineString"],
    paint: { "line-color": COAST, "line-width": 0.8, "line-opacity": ["interpolate", ["linear"], ["zoom"], 10, 1, 12, 0] },
  },
];

/** @type {Layer[]} */
const data = [
  ...SHEETS.map((id) => /** @type {Layer} */ ({ id, type: "raster", source: id, paint: { "raster-fade-duration": 0 } })),
  {
    id: "dots",
    type: "circle",
    source: "dots",
    paint: { "circle-color": ["get", "colour"], "circle-radius": ["get", "radius"] },
  },
  {
    id: "subdomains",
    type: "fill",
    source: "subdomains",
    paint: { "fill-color": ["get", "colour"], "fill-opacity": ["+", 0.04, ["*", 0.22, ["get", "load"]]] },
  },
  {
    id: "subdomain-edges",
    type: "line",
    source: "subdomains",
    paint: { "line-color": ["get", "colour"], "line-width": ["case", ["get", "chosen"], 3.5, 1.2], "line-offset": -0.6 },
  },
  {
    id: "trails",
    type: "line",
    source: "live",
    paint: { "line-color": "#ff9d5c", "line-width": 1.2, "line-opacity": 0.55 },
  },
  {
    id: "live",
    type: "circle",
    source: "live",
    filter: ["==", ["geometry-type"], "Point"],
    paint: {
      "circle-color": ["case", ["get", "heard"], "#ffe9b8", "#8f9bb5"],
      "circle-radius": ["interpolate", ["linear"], ["zoom"], 9, ["get", "radius"], 15, 5],
    },
  },
];

/** @type {Layer[]} */
const marks = [
  { id: "region", type: "fill", source: "region", paint: { "fill-color": REGION, "fill-opacity": 0.07 } },
  { id: "region-edge", type: "line", source: "region", paint: { "line-color": REGION, "line-width": 1.5 } },
  { id: "corners", type: "circle", source: "corners", paint: { "circle-color": REGION, "circle-radius": 4 } },
  {
    id: "track",
    type: "line",
    source: "track",
    layout: { "line-join": "round" },
    paint: { "line-color": TRACK, "line-width": 1.6, "line-opacity": 0.85 },
  },
  { id: "fixes", type: "circle", source: "track", paint: { "circle-color": TRACK, "circle-radius": 1.8 } },
  {
    id: "picked",
    type: "circle",
    source: "picked",
    paint: { "circle-color": TRACK, "circle-radius": 5, "circle-stroke-color": "#ffffff", "circle-stroke-width": 2 },
  },
];

/**
 * @param {string} basemap the URL of raster tiles, or ""
 * @returns {import("maplibre-gl").StyleSpecification}
 */
export function style(basemap) {
  /** @type {import("maplibre-gl").StyleSpecification["sources"]} */
  const sources = {};
  for (const id of ["countries", "dots", "subdomains", "live", "region", "corners", "track", "picked"]) {
    sources[id] = { type: "geojson", data: { type: "FeatureCollection", features: [] } };
  }
  for (const id of SHEETS) sources[id] = { type: "image", coordinates: corners([0, 0, 1, 1]) };
  /** @type {Layer[]} */
  const streets = [];
  if (basemap) {
    sources.basemap = { type: "raster", tiles: [basemap], tileSize: 256, maxzoom: 19 };
    const muted = { "raster-saturation": -0.7, "raster-brightness-max": 0.4 };
    streets.push({ id: "basemap", type: "raster", source: "basemap", paint: muted });
  }
  const sea = /** @type {Layer} */ ({ id: "sea", type: "background", paint: { "background-color": SEA } });
  return { version: 8, transition: { duration: 0 }, sources, layers: [sea, ...ground, ...streets, ...data, ...marks] };
}

/**
 * @param {number[]} box
 * @returns {import("maplibre-gl").Coordinates}
 */
export function corners([west, south, east, north]) {
  return [
    [west, north],
    [east, north],
    [east, south],
    [west, south],
  ];
}
