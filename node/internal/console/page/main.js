// Starts the console. Each part follows the view, and hardly any knows of another.

import { Cluster } from "./cluster.js";
import { Density } from "./density.js";
import { byId, say } from "./dom.js";
import { Drawing } from "./drawing.js";
import { Importer } from "./importing.js";
import { Live } from "./live.js";
import { createMap, startCamera } from "./map.js";
import { ObjectCard } from "./object.js";
import { startCounts, startExport, startFilters, startVisits } from "./selection.js";
import { startSignIn } from "./signin.js";
import { Streams } from "./streams.js";
import { busyWith, hideError, inWords } from "./tasks.js";
import { Timeline } from "./timeline.js";
import { View } from "./view.js";

async function start() {
  /** @type {import("./libraries.js").Settings} */
  const settings = await (await fetch("console/settings.json")).json();
  if (!startSignIn(settings)) return;
  byId("error-close").onclick = hideError;

  const map = await createMap(settings);
  const view = new View();
  const streams = new Streams(view, settings); // first, so that the others measure a page that is laid out
  startCamera(map, view);
  startFilters(view);
  startCounts(view);
  startVisits(view);
  startExport(view, settings);
  new Timeline(view, new Density(map, view));
  new Importer((name) => streams.open(name));

  const card = new ObjectCard(map, view);
  /** @type {Record<string, {pick: (click: import("maplibre-gl").MapMouseEvent) => void}>} */
  const modes = { explore: card, live: new Live(map, view, card), cluster: new Cluster(map, view) };
  // This comes before the drawing's own listener, which puts its tool away at the last click.
  map.on("click", (click) => !drawing.tool && view.state.stream && modes[view.state.mode].pick(click));
  const drawing = new Drawing(map, view);

  await streams.follow();
}

busyWith(start()).catch((error) => {
  say("failure-text", inWords(error));
  document.body.dataset.screen = "failed";
});
