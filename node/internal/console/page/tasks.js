// Work that takes time: it shows as busy, ends when it is no longer wanted, and tells of its failure in words.

import { byId, say } from "./dom.js";

let running = 0;

/** @param {unknown} error */
export function inWords(error) {
  const text = error instanceof Error ? error.message : String(error);
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** @param {unknown} error */
export function showError(error) {
  say("error-text", inWords(error));
  byId("error").hidden = false;
}

export function hideError() {
  byId("error").hidden = true;
}

/**
 * @template T
 * @param {Promise<T>} work
 */
export async function busyWith(work) {
  running++;
  document.body.ariaBusy = "true";
  try {
    return await work;
  } finally {
    document.body.ariaBusy = String(--running > 0);
  }
}

/** A Task does one thing at a time: starting it again abandons what it was doing. */
export class Task {
  #controller = new AbortController();

  stop() {
    this.#controller.abort();
  }

  /**
   * Runs work that somebody waits for, and resolves to whether that was done.
   * @param {(signal: AbortSignal) => Promise<unknown>} work
   * @param {() => void} [clear] is called if it fails, to take away the answer that it was to replace
   */
  run(work, clear) {
    return busyWith(this.loop(work, clear));
  }

  /**
   * Runs work that goes on until it is stopped.
   * @param {(signal: AbortSignal) => Promise<unknown>} work
   * @param {() => void} [clear]
   */
  async loop(work, clear) {
    this.stop();
    const controller = new AbortController();
    this.#controller = controller;
    try {
      await work(controller.signal);
    } catch (error) {
      if (!controller.signal.aborted) {
        clear?.();
        showError(error);
      }
      controller.abort(); // whatever else it had begun
    }
    return !controller.signal.aborted;
  }
}

/**
 * @param {number} ms
 * @param {AbortSignal} [signal]
 */
export async function sleep(ms, signal) {
  await new Promise((resolve) => setTimeout(resolve, ms));
  signal?.throwIfAborted();
}
