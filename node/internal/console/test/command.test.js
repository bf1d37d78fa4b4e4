import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { quote } from "../page/command.js";
import { seeded } from "./random.js";

test("a shell reads a quoted word as the text that it was, and a terminal finds nothing in it to act on", () => {
  const pieces = [..."a7 '\"\\$`!*?~#&;|<>(){}[]=-\n\r\t\x03\x1b\x7fé船\u202e🚢", "$(echo x)", "$HOME"];
  const random = seeded(1);
  const texts = Array.from({ length: 2000 }, () =>
    Array.from({ length: random(8) }, () => pieces[random(pieces.length)]).join(""),
  );
  const words = texts.map(quote).join(" ");
  assert.doesNotMatch(words, /\p{C}/u);
  const printed = execFileSync("bash", { input: `printf '%s\\0' ${words}`, encoding: "utf8" });
  assert.deepEqual(printed.split("\0").slice(0, -1), texts);
});
