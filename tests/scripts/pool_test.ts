import assert from "node:assert/strict";
import { Pool } from "../../lib/batch/pool.ts";

/** Runs `use` with workers and a message channel that do nothing until it says so. */
async function withStandIns(use) {
  const { Worker, MessageChannel } = globalThis;
  const workers = [], turns = [];
  globalThis.Worker = class {
    stretches = [];
    constructor() {
      workers.push(this);
    }
    postMessage(requests) {
      this.stretches.push(requests);
    }
  };
  globalThis.MessageChannel = class {
    port1 = {};
    port2 = { postMessage: () => turns.push(this.port1.onmessage) };
  };
  try {
    await use(workers, turns);
  } finally {
    Object.assign(globalThis, { Worker, MessageChannel });
  }
}

Deno.test("workers that are heard in the same tick as the pool's turn still get their objects", () =>
  withStandIns(async (workers, turns) => {
    // With an input this large, the main thread takes no part.
    const pool = new Pool({ workerUrl: "worker.js", jobs: 2, largestInput: 2 ** 24 });
    const run = () => pool.run({ bytes: new Uint8Array(4), order: {} }, false);
    run();
    run();
    await turns.shift()();
    run();
    const turn = turns.shift()();
    for (const worker of workers) worker.onmessage({ data: "ready" });
    await turn;
    while (turns.length > 0) await turns.shift()();
    assert.equal(workers.flatMap(({ stretches }) => stretches.flat()).length, 3);
  }));
