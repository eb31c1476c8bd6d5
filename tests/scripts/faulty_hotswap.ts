/**
 * hotswap on a machine that fails half-way through writing a file. Arguments: `kill` or `full`, a part of that file's
 * path, then hotswap's own. With `overtake`, the command in `OVERTAKER` runs once the file is read, before it is written.
 *
 * @module
 */

import { main } from "../../scripts/hotswap.ts";

const [fault, part, ...args] = Deno.args;
const { openSync } = Deno;

let isOvertaken = false;

Deno.openSync = (path, options) => {
  if (fault === "overtake" && !isOvertaken && options?.write && path.includes(part)) {
    isOvertaken = true;
    const [program, ...args] = JSON.parse(Deno.env.get("OVERTAKER"));
    if (!new Deno.Command(program, { args }).outputSync().success) Deno.exit(99);
  }
  const file = openSync(path, options);
  if (fault === "overtake" || !options?.createNew || !path.includes(part)) return file;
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
