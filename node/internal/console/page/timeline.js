// The histogram of time, which is also the slider, and playback.

import { rows } from "./api.js";
import { byId, make, say, typed } from "./dom.js";
import { duration, parseTime, readable, rfc3339 } from "./format.js";
import { axisOf, barsPath, ticksOf } from "./histogram.js";
import { showError, sleep, Task } from "./tasks.js";

const BAR_PIXELS = 5;
const TICK_PIXELS = 110;
const FRAME_MS = 200;

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 */
function shape(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  return element;
}

export class Timeline {
  #svg = typed("histogram", SVGSVGElement);
  #counting = new Task();
  #playing = new Task();
  #isPlaying = false;
  #axis = axisOf(0, 0, 1);
  #counts = [0];
  /** @type {{from: string, to: string} | null} what the bars cover, if not the whole stream */
  #zoom = null;
  /** @type {[number, number] | null} the bars under a drag that has not ended */
  #dragged = null;

  /**
   * @param {import("./view.js").View} view
   * @param {import("./density.js").Density} density
   */
  constructor(view, density) {
    this.view = view;
    this.density = density;
    view.on(["stream", "mode"], () => {
      this.#zoom = null;
      this.#pause();
    });
    view.on(["stream", "mode", "where"], () => this.#count());
    view.on(["from", "to"], () => this.#render());
    this.#listenToButtons();
    this.#listenToDrags();
  }

  #listenToButtons() {
    byId("play").onclick = () => (this.#isPlaying ? this.#pause() : this.#play());
    const zoomTo = (/** @type {{from: string, to: string} | null} */ zoom) => {
      this.#zoom = zoom;
      this.#pause();
      this.#count();
    };
    byId("time-zoom").onclick = () => zoomTo({ from: this.view.state.from, to: this.view.state.to });
    byId("time-all").onclick = () => {
      this.view.set({ from: "", to: "" });
      zoomTo(null);
    };
    for (const end of ["from", "to"]) {
      const input = typed(end, HTMLInputElement);
      input.onchange = () => {
        const text = input.value.trim();
        if (text === "") this.view.set({ [end]: "" });
        else if (Number.isNaN(parseTime(text))) showError(`“${text}” is not a time like 2024-01-31 10:00, now or -2h`);
        else this.view.set({ [end]: rfc3339(parseTime(text)) });
      };
    }
    this.#svg.onkeydown = ({ key }) => {
      const by = { ArrowLeft: -1, ArrowRight: 1 }[key];
      if (by) this.#choose(this.#moved(this.#window(), by));
    };
  }

  /** A drag inside the chosen range moves it, and one elsewhere chooses another. */
  #listenToDrags() {
    const svg = this.#svg;
    const barAt = (/** @type {PointerEvent} */ { clientX }) => {
      const { left, width } = svg.getBoundingClientRect();
      return Math.max(0, Math.min(Math.floor(((clientX - left) / width) * this.#axis.bars), this.#axis.bars - 1));
    };
    svg.onpointerdown = (down) => {
      this.#pause();
      svg.setPointerCapture(down.pointerId);
      const [anchor, range] = [barAt(down), this.#range()];
      const moves = !this.#isWhole() && anchor >= range[0] && anchor < range[1];
      const follow = (/** @type {PointerEvent} */ event) => {
        const bar = barAt(event);
        this.#dragged = moves ? this.#moved(range, bar - anchor) : [Math.min(anchor, bar), Math.max(anchor, bar) + 1];
        this.#render();
      };
      svg.onpointermove = follow;
      follow(down);
    };
    svg.onlostpointercapture = () => {
      const dragged = this.#dragged;
      [svg.onpointermove, this.#dragged] = [null, null];
      if (dragged) this.#choose(dragged);
    };
  }

  #count() {
    const { stream, mode, where } = this.view.state;
    if (!stream || mode !== "explore") return this.#counting.stop();
    const [first, last] = [stream.first, stream.last].map((time) => (time ? Date.parse(time) : Date.now()));
    const from = this.#zoom?.from ? parseTime(this.#zoom.from) : first;
    const to = this.#zoom?.to ? parseTime(this.#zoom.to) - 1 : last;
    const axis = axisOf(from, Math.max(from, to), Math.max(this.#svg.clientWidth / BAR_PIXELS, 20));
    const clear = () => {
      this.#counts.fill(0);
      this.#render();
    };
    this.#counting.run(async (signal) => {
      const params = { ...this.#zoom, where, by: `time=${axis.step / 1000}s` };
      const buckets = stream.points ? await rows(stream.name, "count", { params, signal }) : [];
      this.#axis = axis;
      this.#counts = new Array(axis.bars).fill(0);
      for (const { time, count } of buckets) {
        const bar = Math.round((Date.parse(time) - axis.start) / axis.step);
        if (bar >= 0 && bar < axis.bars) this.#counts[bar] = count;
      }
      this.#label();
      this.#render();
    }, clear);
  }

  /** @returns {[number, number]} the chosen times, in bars */
  #range() {
    const { start, step, bars } = this.#axis;
    const bar = (/** @type {string} */ text, /** @type {number} */ otherwise) =>
      Number.isNaN(parseTime(text)) ? otherwise : Math.max(0, Math.min((parseTime(text) - start) / step, bars));
    return [bar(this.view.state.from, 0), bar(this.view.state.to, bars)];
  }

  #isWhole() {
    const [from, to] = this.#range();
    return from < 1 && to > this.#axis.bars - 1;
  }

  /** @returns {[number, number]} the range that playback and the keys move */
  #window() {
    return this.#isWhole() ? [0, Math.ceil(this.#axis.bars / 24)] : this.#range();
  }

  /**
   * @param {[number, number]} range
   * @param {number} bars
   * @returns {[number, number]}
   */
  #moved([from, to], bars) {
    const by = Math.max(-from, Math.min(bars, this.#axis.bars - to));
    return [from + by, to + by];
  }

  /** @param {[number, number]} range */
  #choose(range) {
    const [from, to] = range.map((bar) => {
      const text = rfc3339(Math.round(this.#axis.start + bar * this.#axis.step));
      return /^(?!0000)\d{4}-/.test(text) ? text : ""; // the outer bars may reach past the years that there are
    });
    this.view.set({ from, to });
  }

  #play() {
    this.#isPlaying = true;
    say("play", "Pause");
    this.#playing.loop(async (signal) => {
      let range = this.#window();
      if (range[1] >= this.#axis.bars) range = this.#moved(range, -this.#axis.bars);
      for (; ; range = this.#moved(range, 1)) {
        this.#choose(range);
        await Promise.all([this.density.drawn, sleep(FRAME_MS, signal)]);
        signal.throwIfAborted();
        if (range[1] >= this.#axis.bars) return this.#pause();
      }
    });
  }

  #pause() {
    this.#playing.stop();
    this.#isPlaying = false;
    say("play", "Play");
  }

  #label() {
    const labels = ticksOf(this.#axis, Math.max(this.#svg.clientWidth / TICK_PIXELS, 2)).map(({ place, text }) => {
      const label = make("span", {}, text);
      label.style.left = `${100 * place}%`;
      return label;
    });
    byId("ticks").replaceChildren(...labels);
    say("time-step", `${duration(this.#axis.step)} a bar`);
  }

  #render() {
    const { stream, from, to } = this.view.state;
    const [first, end] = this.#dragged ?? this.#range();
    const isChosen = Boolean(from || to || this.#dragged);
    this.#svg.setAttribute("viewBox", `0 0 ${this.#axis.bars} 1`);
    this.#svg.ariaValueNow = String(Math.round((100 * first) / this.#axis.bars));
    this.#svg.replaceChildren(
      shape("path", { class: "bars", d: barsPath(this.#counts) }),
      shape("path", { class: "chosen", d: barsPath(this.#counts, Math.floor(first), end) }),
      shape("rect", { class: "range", x: first, width: isChosen ? Math.max(end - first, 0) : 0, height: 1 }),
    );
    const bound = (/** @type {string | undefined} */ time) => readable(time ?? "").slice(0, 19);
    Object.assign(byId("from"), { value: readable(from), placeholder: bound(stream?.first) });
    Object.assign(byId("to"), { value: readable(to), placeholder: bound(stream?.last) });
    byId("time-all").hidden = !isChosen && !this.#zoom;
    byId("time-zoom").hidden = !isChosen || this.#isWhole();
  }
}
