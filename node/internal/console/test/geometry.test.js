import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { Countries } from "../page/countries.js";
import { boxBetween, bulk, ringOf, within } from "../page/geometry.js";

const cell = (lon, lat, count) => ({ lon, lat, count });

test("a box across the antimeridian has W > E, in whichever copy of the world it is drawn", () => {
  assert.deepEqual(boxBetween([190, 5], [170, -5]), [170, -5, -170, 5]);
  assert.deepEqual(boxBetween([-190, 5], [-170, -5]), [170, -5, -170, 5]);
  assert.deepEqual(boxBetween([-200, 5], [200, -5]), [-180, -5, 180, 5]);
});

test("a polygon across the antimeridian is one on each side", () => {
  const { coordinates } = JSON.parse(within(ringOf({ bbox: [], polygon: [170, 0, 190, 0, 170, 20] })));
  assert.deepEqual(
    coordinates.map(([ring]) => ring.join(" ")),
    ["-180,10 -180,0 -170,0 -180,10", "180,10 170,20 170,0 180,0 180,10"],
  );
});

test("the bulk leaves out 0,0 and far strays, and keeps near ones", () => {
  const city = [cell(116, 39, 500), cell(117, 40, 500)];
  assert.deepEqual(bulk([...city, cell(0, 0, 900), cell(150, 80, 3), cell(115, 39, 1)], 1), [115, 39, 118, 41]);
  assert.deepEqual(bulk([cell(0, 0, 5)], 1), [0, 0, 1, 1]);
  assert.deepEqual(bulk([cell(178, -18, 5), cell(-179, -17, 5)], 1), [178, -18, 182, -16]);
});

for (const name of ["countries-50m.json", "countries-10m.json"]) {
  test(`no outline of ${name} jumps across the map, and a view gets only those near it`, () => {
    const countries = new Countries(JSON.parse(readFileSync(new URL(`../node_modules/world-atlas/${name}`, import.meta.url))));
    const lines = (box) => countries.near(box).flatMap((g) => (g.type === "Polygon" ? g.coordinates : [g.coordinates]));
    const world = lines([-180, -90, 180, 90]);
    const jumps = (line) => line.some(([lon, lat], i) => i > 0 && lat > -85 && Math.abs(lon - line[i - 1][0]) > 180);
    assert.equal(world.filter(jumps).length, 0);
    const fiji = lines([537, -19, 542, -16]);
    assert.ok(fiji.length > 0 && fiji.length < world.length / 20, `${fiji.length} of ${world.length}`);
  });
}
