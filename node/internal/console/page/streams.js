// Choosing a stream and a mode, and what is shown while there is no stream.

import { json } from "./api.js";
import { addrOf, commandLine } from "./command.js";
import { byId, say, typed } from "./dom.js";
import { hideError, showError, sleep, Task } from "./tasks.js";
import { MODES, parseFragment, unselected } from "./view.js";

const LOOK_FOR_STREAMS_MS = 2000;

export class Streams {
  #select = typed("stream", HTMLSelectElement);
  #task = new Task();
  #waiting = new Task();

  /**
   * @param {import("./view.js").View} view
   * @param {import("./libraries.js").Settings} settings
   */
  constructor(view, settings) {
    this.view = view;
    say("welcome-command", commandLine(["import", "ships", "positions.csv"], { params: { addr: addrOf(settings) } }));
    this.#select.onchange = () => this.open(this.#select.value);
    addEventListener("hashchange", () => this.#task.run((signal) => this.follow(signal)));
    for (const mode of MODES) {
      // The stream is described afresh, for it may have grown while another mode was shown.
      byId(`mode-${mode}`).onclick = () => this.#change(view.state.stream?.name, { mode });
    }
    view.on(["stream", "mode"], (state) => this.#show(state));
    view.on(["stream", "mode", "where", "from", "to", "id", "bbox", "polygon"], hideError);
  }

  /**
   * Shows what the URL says.
   * @param {AbortSignal} [signal]
   */
  async follow(signal) {
    const fragment = location.hash;
    const state = parseFragment(fragment, await this.#list(signal));
    this.#show(state);
    this.view.set(state);
    const wanted = new URLSearchParams(fragment.slice(1)).get("stream");
    if (wanted && wanted !== state.stream?.name) showError(`there is no stream “${wanted}” that you may see`);
  }

  /**
   * Shows all of a stream.
   * @param {string} name
   */
  open(name) {
    return this.#change(name, unselected());
  }

  /**
   * @param {string | undefined} name
   * @param {Partial<import("./view.js").State>} change
   */
  #change(name, change) {
    return this.#task.run(async (signal) => {
      // Modes must still change when the streams cannot be listed, since that is when the cluster's is wanted.
      if (change.mode === "cluster") return this.view.set(change);
      const streams = await this.#list(signal);
      const stream = streams.find((s) => s.name === name);
      this.view.set(stream ? { ...change, stream } : parseFragment("", streams));
    });
  }

  /** @param {AbortSignal} [signal] */
  async #list(signal) {
    /** @type {import("./api.js").Stream[]} */
    const streams = await json("streams", { signal });
    this.#select.replaceChildren(...streams.map(({ name }) => new Option(name)));
    return streams;
  }

  /** @param {import("./view.js").State} state */
  #show({ stream, mode }) {
    document.body.dataset.screen = stream ? mode : "empty";
    document.title = stream ? `${stream.name} · Octrail` : "Octrail";
    this.#select.value = stream?.name ?? "";
    for (const name of MODES) byId(`mode-${name}`).ariaPressed = String(name === mode);
    this.#waiting.loop(async (signal) => {
      while (!stream) {
        await sleep(LOOK_FOR_STREAMS_MS, signal);
        const state = parseFragment("", await this.#list(signal));
        if (state.stream?.points) return this.view.set(state);
      }
    });
  }
}
