// The HTTP API. Every request of the console to its node goes through here.

import { sleep } from "./tasks.js";

/**
 * @typedef {Record<string, string | number | string[] | undefined>} Params Those that are empty are left out.
 * @typedef {{params?: Params, body?: Blob | string, signal?: AbortSignal, headers?: Record<string, string>}} Request
 * @typedef {{id: string, time: string, lon: number, lat: number, attrs?: Record<string, unknown>}} Point
 * @typedef {{name: string, points: number, first?: string, last?: string, bbox?: number[], attrs: string[]}} Stream
 */

const TOKEN_KEY = "octrail-token";

/** So many times in all, a request is sent to a node that says to come back. One frame of the map is up to 80 requests. */
const MAX_TRIES = 5;

/** Gets a "refused" event, whose detail says why, when the node wants another token. */
export const access = new EventTarget();

export const hasToken = () => sessionStorage.getItem(TOKEN_KEY) !== null;

/** @param {string | null} token */
export function setToken(token) {
  if (token === null) sessionStorage.removeItem(TOKEN_KEY);
  else sessionStorage.setItem(TOKEN_KEY, token);
}

/** A Refusal is a reply that is not a success. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {{error?: string}} reply
   */
  constructor(status, reply) {
    super(reply.error ?? `the server answered with status ${status}`);
    this.status = status;
    this.reply = reply;
  }
}

/** @param {Params} params */
export function queryString(params) {
  const query = new URLSearchParams();
  for (const [name, values] of Object.entries(params)) {
    for (const value of [values ?? ""].flat()) {
      if (value !== "") query.append(name, String(value));
    }
  }
  return query.toString();
}

/**
 * @param {string} path under /v1/
 * @param {Request} request a POST if it has a body
 * @returns {Promise<Response>}
 */
export async function call(path, request = {}, tries = 1) {
  const { params = {}, body, signal, headers = {} } = request;
  const token = sessionStorage.getItem(TOKEN_KEY);
  const response = await fetch(`v1/${path}?${queryString(params)}`, {
    method: body === undefined ? "GET" : "POST",
    headers: token === null ? headers : { ...headers, Authorization: `Bearer ${token}` },
    body,
    signal,
  }).catch((cause) => {
    throw new Error("the node cannot be reached. Is it still running?", { cause });
  });
  if (response.ok) return response;
  const refusal = new Refusal(response.status, await response.json().catch(() => ({})));
  if (response.status === 429 && tries < MAX_TRIES && !(body instanceof Blob)) {
    await sleep(1000 * Number(response.headers.get("Retry-After")) * (1 + Math.random() / 2), signal);
    return call(path, request, tries + 1);
  }
  if (response.status === 401) access.dispatchEvent(new CustomEvent("refused", { detail: refusal }));
  throw refusal;
}

/**
 * Reads a body. The server breaks the connection if it fails after the first row.
 * @template T
 * @param {Promise<T>} body
 */
export function whole(body) {
  return body.catch((cause) => {
    throw new Error("the answer was cut short, so none of it is used", { cause });
  });
}

/**
 * @param {string} path
 * @param {Request} [request]
 */
export async function json(path, request) {
  return whole((await call(path, request)).json());
}

/**
 * Yields the lines of a reply, some at a time, and hangs up if the caller stops early.
 * @param {Response} response
 */
export async function* lines(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  if (!reader) return;
  let rest = "";
  try {
    for (let piece = await whole(reader.read()); !piece.done; piece = await whole(reader.read())) {
      const some = (rest + piece.value).split("\n");
      rest = some.pop() ?? "";
      yield some;
    }
  } finally {
    reader.cancel().catch(() => {}); // it has failed already, and said so
  }
}

/**
 * Keeps an integer that a number cannot hold as its digits.
 * @param {string} _name
 * @param {unknown} value
 * @param {{source?: string}} [context]
 */
function exactly(_name, value, context) {
  return Number.isInteger(value) && !Number.isSafeInteger(value) ? (context?.source ?? value) : value;
}

/** @param {string} line of JSON */
export const parseRow = (line) => JSON.parse(line, /\d{16}/.test(line) ? exactly : undefined);

/**
 * Returns the first rows of the answer to a command.
 * @param {string} stream
 * @param {string} command
 * @param {Request} request
 */
export async function rows(stream, command, request, limit = Number.POSITIVE_INFINITY) {
  const found = [];
  for await (const some of lines(await call(`streams/${stream}/${command}`, request))) {
    for (const line of some) found.push(parseRow(line));
    if (found.length >= limit) break;
  }
  request.signal?.throwIfAborted();
  return found.slice(0, limit);
}
