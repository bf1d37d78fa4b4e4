// Drawing a box or a polygon, with a mouse or a finger.

import { byId, say } from "./dom.js";
import { boxBetween, curved, ringOf, rounded } from "./geometry.js";
import { dot, draw, feature } from "./map.js";

/** A click so near to the first or last corner ends a polygon, and a shorter drag is no box. */
const NEAR_PIXELS = 10;

const HINTS = {
  box: "Drag across the map. Esc cancels.",
  polygon: "Click each corner, then the first again. Esc cancels.",
};

export class Drawing {
  /** @type {"box" | "polygon" | null} */
  tool = null;
  /** @type {number[][]} */
  #corners = [];

  /**
   * @param {import("./map.js").GLMap} map
   * @param {import("./view.js").View} view
   */
  constructor(map, view) {
    this.map = map;
    this.view = view;
    for (const tool of /** @type {const} */ (["box", "polygon"])) {
      byId(`draw-${tool}`).onclick = () => this.#use(this.tool === tool ? null : tool);
    }
    byId("region-clear").onclick = () => view.set({ bbox: [], polygon: [] });
    addEventListener("keydown", ({ key }) => key === "Escape" && this.#use(null));
    view.on(["stream", "mode", "bbox", "polygon"], () => this.#use(null));

    const canvas = map.getCanvas();
    canvas.addEventListener("pointerdown", (event) => {
      if (this.tool !== "box") return;
      canvas.setPointerCapture(event.pointerId);
      this.#corners = [this.#position(event)];
    });
    canvas.addEventListener("pointermove", (event) => this.#corners.length && this.#preview(this.#position(event)));
    canvas.addEventListener("pointerup", (event) => this.tool === "box" && this.#endBox(this.#position(event)));
    map.on("click", ({ originalEvent }) => this.tool === "polygon" && this.#addCorner(this.#position(originalEvent)));
  }

  /** @param {"box" | "polygon" | null} tool */
  #use(tool) {
    this.tool = tool;
    this.#corners = [];
    for (const name of Object.keys(HINTS)) byId(`draw-${name}`).ariaPressed = String(name === tool);
    byId("map").classList.toggle("drawing", tool !== null);
    byId("hint").hidden = tool === null;
    say("hint", tool ? HINTS[tool] : "");
    this.map.dragPan[tool === "box" ? "disable" : "enable"]();
    // A double click may be what has ended a polygon.
    setTimeout(() => this.map.doubleClickZoom[this.tool ? "disable" : "enable"]());
    const ring = this.view.state.mode === "cluster" ? [] : ringOf(this.view.state);
    byId("region-clear").hidden = ring.length === 0;
    this.#show(ring);
  }

  /** @param {MouseEvent} event */
  #position({ clientX, clientY }) {
    const { left, top } = this.map.getCanvas().getBoundingClientRect();
    return this.map.unproject([clientX - left, clientY - top]).toArray();
  }

  /**
   * @param {number[]} a
   * @param {number[]} b
   */
  #isNear(a, b) {
    return this.map.project([a[0], a[1]]).dist(this.map.project([b[0], b[1]])) < NEAR_PIXELS;
  }

  /** @param {number[]} at */
  #preview(at) {
    const [first] = this.#corners;
    this.#show(this.tool === "box" ? ringOf({ bbox: boxBetween(first, at), polygon: [] }) : [...this.#corners, at, first]);
  }

  /** @param {number[]} at */
  #endBox(at) {
    const [first] = this.#corners;
    if (!first || this.#isNear(first, at)) return this.#use("box");
    this.view.set({ bbox: boxBetween(first, at), polygon: [] });
    this.#use(null);
  }

  /** @param {number[]} at */
  #addCorner(at) {
    const corners = this.#corners;
    if (!corners.some((corner, i) => (i === 0 || i === corners.length - 1) && this.#isNear(corner, at))) {
      corners.push(at);
      this.#preview(at);
    } else if (corners.length >= 3) {
      this.view.set({ bbox: [], polygon: corners.flat().map(rounded) });
      this.#use(null);
    }
  }

  /** @param {number[][]} ring */
  #show(ring) {
    const corners = this.#corners.map((corner) => dot(corner));
    draw(this.map, "region", ring.length ? [feature({ type: "Polygon", coordinates: [curved(ring)] })] : []);
    draw(this.map, "corners", corners);
  }
}
