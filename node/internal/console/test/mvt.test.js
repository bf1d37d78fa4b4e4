import assert from "node:assert/strict";
import { test } from "node:test";
import { readTile } from "../page/mvt.js";
import { seeded } from "./random.js";

const nested = (field, ...bytes) => [(field << 3) | 2, bytes.length, ...bytes];
const cell = nested(2, ...nested(2, 0, 0), 24, 1, ...nested(4, 9, 0x80, 0x10, 0x80, 0x20));
const tile = nested(
  3,
  ...cell,
  ...nested(3, ...Buffer.from("count")),
  ...nested(4, 40, 0x80, 0x80, 0x80, 0x80, 0x20),
  40,
  0x80,
  0x20,
);

test("a cell has its place, and a count of over 32 bits", () => {
  assert.deepEqual(readTile(Uint8Array.from(tile)), { x: [0.25], y: [0.5], count: [2 ** 33] });
});

test("a tile that is cut short is refused", () => {
  for (let length = 1; length < tile.length; length++) {
    assert.throws(() => readTile(Uint8Array.from(tile.slice(0, length))), /cut short/);
  }
});

test("a damaged tile is refused, or gives no more marks than it has bytes", () => {
  const random = seeded(2);
  for (let i = 0; i < 50_000; i++) {
    const bytes = Uint8Array.from(tile, (byte) => (random(10) ? byte : random(256)));
    try {
      assert.ok(readTile(bytes).x.length <= bytes.length);
    } catch (error) {
      assert.match(error.message, /cut short/, `tile ${bytes}`);
    }
  }
});
