const assert = require("node:assert");
const test = require("node:test");
const timeout = require("./timeout.js");

test("a time-out may have a unit, as the package ms reads it", () => {
  assert.strictEqual(timeout("250"), 250);
  assert.strictEqual(timeout("2s"), 2000);
});
