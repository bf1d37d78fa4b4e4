// The files of others, from the node if its binary has them and else from a CDN. Either way the browser checks their hashes.

import { make } from "./dom.js";

/**
 * @typedef {typeof import("maplibre-gl")} MapLibre
 * @typedef {object} Settings What the node tells its console.
 * @property {boolean} auth
 * @property {string} grpc_port
 * @property {{url: string, credit: string}} basemap
 * @property {string} cdn empty if the node has the files
 * @property {Record<string, {url: string, integrity: string}>} libraries
 */

/** A network that drops packets would leave the page blank for minutes. */
const CDN_WITHIN_MS = 30_000;

/**
 * @param {Settings} settings
 * @param {string} name
 */
export async function fetchLibrary({ cdn, libraries }, name) {
  const { url, integrity } = libraries[name];
  try {
    const signal = cdn ? AbortSignal.timeout(CDN_WITHIN_MS) : undefined;
    return await (await fetch(url, { integrity, signal })).blob();
  } catch (cause) {
    if (!cdn) throw new Error(`the node did not send ${name}. Reload the page.`, { cause });
    throw new Error(
      `this binary was built without the map's libraries, and ${name} could not be loaded from ${cdn}: ` +
        "either there is no way to it, or it sent another file than was expected. " +
        "For a console that needs no network, install npm and build with make build. The commands and the API work as they are.",
      { cause },
    );
  }
}

/**
 * @param {Settings} settings
 * @returns {Promise<MapLibre>}
 */
export async function loadMapLibre(settings) {
  // A worker can be given no hash, so what comes from a CDN is checked first, and used from memory.
  const locate = async (/** @type {string} */ name) =>
    settings.cdn
      ? URL.createObjectURL(await fetchLibrary(settings, name))
      : new URL(settings.libraries[name].url, document.baseURI).href;
  const [main, worker, style] = await Promise.all(["maplibre-gl.mjs", "maplibre-gl-worker.mjs", "maplibre-gl.css"].map(locate));
  document.head.prepend(make("link", { rel: "stylesheet", href: style }));
  /** @type {MapLibre} */
  const maplibre = await import(main);
  maplibre.setWorkerUrl(worker);
  // Under the page's policy, text becomes a script only by way of this, and only the worker's address does.
  const policy = { createScriptURL: (/** @type {string} */ url) => (url === worker ? url : null) };
  maplibre.setTrustedTypesPolicy(Reflect.get(window, "trustedTypes")?.createPolicy("map-worker", policy));
  return maplibre;
}
