/**
 * hotswap on a machine that fails half-way through writing a file. Arguments: `kill` or `full`, a part of that file's
 * path, then hotswap's own.
 *
 * @module
 */

import { main } from "../../scripts/hotswap.ts";

const [fault, part, ...args] = Deno.args;
const { openSync } = Deno;

Deno.openSync = (path, options) => {
  const file = openSync(path, options);
  if (!options?.createNew || !path.includes(part)) return file;
  const writeSync = file.writeSync.bind(file);
  file.writeSync = (bytes) => {
    if (bytes.length < 1000) return writeSync(bytes);
    writeSync(bytes.subarray(0, bytes.length >> 1));
    if (fault === "kill") Deno.kill(Deno.pid, "SIGKILL");
    throw new Error("No space left on device (os error 28)");
  };
  return file;
};

if (import.meta.main) Deno.exit(await main(args));
