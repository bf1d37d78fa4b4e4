import assert from "node:assert/strict";
import { test } from "node:test";
import { call } from "../page/api.js";
import { startCounts } from "../page/selection.js";
import { View } from "../page/view.js";

// As much of a browser as these modules use.
const elements = { total: {} };
globalThis.HTMLElement = Object;
globalThis.document = { body: {}, getElementById: (id) => elements[id] ?? {} };
globalThis.window = { setTimeout: () => 0 };
globalThis.sessionStorage = { getItem: () => null };

/** Answers requests with some statuses in turn, and returns those that are still to come. */
function answer(...statuses) {
  globalThis.fetch = async () => {
    const status = statuses.shift();
    return new Response(status === 200 ? '{"count":7}\n' : '{"error":"no"}', { status, headers: { "Retry-After": "0" } });
  };
  return statuses;
}

test("a request to a busy node is sent again a few times, unless it has a file", async () => {
  answer(429, 429, 200);
  assert.equal((await call("streams")).status, 200);
  const left = answer(429, 429, 429, 429, 429, 200);
  await assert.rejects(call("streams"), { status: 429 });
  assert.deepEqual(left, [200]);
  answer(429, 200);
  await assert.rejects(call("streams/s/import", { body: new Blob(["a"]) }), { status: 429 });
});

test("a count that fails does not leave the last one on show", async () => {
  const view = new View();
  startCounts(view);
  const totalOf = async (name, status) => {
    answer(status);
    view.set({ stream: { name, points: 7 } });
    while (document.body.ariaBusy === "true") await new Promise(setImmediate);
    return elements.total.textContent;
  };
  assert.equal(await totalOf("ships", 200), "7");
  assert.equal(await totalOf("buses", 503), "…");
});
