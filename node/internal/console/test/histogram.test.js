import assert from "node:assert/strict";
import { test } from "node:test";
import { axisOf, ticksOf } from "../page/histogram.js";
import { seeded } from "./random.js";

test("the bars cover any span of the years 1 to 9999, at the server's edges, with labels that differ", () => {
  const random = seeded(3);
  const [earliest, latest] = ["0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z"].map(Date.parse);
  for (let i = 0; i < 5000; i++) {
    const first = earliest + Math.floor((random(1e6) / 1e6) * (latest - earliest));
    const last = Math.min(first + random(1000) * 2 ** random(40), latest);
    const axis = axisOf(first, last, 200);
    assert.ok(axis.start <= first && last < axis.start + axis.bars * axis.step && axis.bars <= 202, JSON.stringify(axis));
    assert.ok(axis.start % axis.step === 0 && axis.step % 1000 === 0);
    assert.ok(ticksOf(axis, 8).every(({ place }, n, all) => n < 10 && place < 1 && place > (all[n - 1]?.place ?? -1)));
  }
});
