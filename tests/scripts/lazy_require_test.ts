import assert from "node:assert/strict";
import { EventEmitter } from "node:events";
import { existsSync } from "node:fs";
import { createRequire } from "../../scripts/_cli/lazy_require.ts";

Deno.test("the bundle's require gives Node's own members, and the environment", () => {
  const require = createRequire();
  assert.equal(require("node:events").EventEmitter, EventEmitter);
  assert.equal(require("node:fs").existsSync, existsSync);
  assert.equal(require("node:process").pid, Deno.pid);
  assert.equal(require("node:process").env.PATH, Deno.env.get("PATH"));
});
