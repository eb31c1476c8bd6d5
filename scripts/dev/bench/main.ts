/**
 * The benchmark: `deno task bench FOLDER [--only PART,... | --all] [--binary FILE] [--sample N] [--piglit FOLDER]`.
 * `docs/benchmark.md` has the method.
 *
 * @module
 */

import { existsSync, readdirSync } from "node:fs";
import { parseArgs } from "node:util";
import { sniffProcessor } from "../../../lib/object/read.ts";
import { PROCESSORS } from "../../../lib/target/targets.ts";
import { RUN_FLAGS } from "../../_cli/v8_flags.ts";
import { bundleCommandLine, PERMISSIONS } from "../bundle.ts";
import { answers, cdnaAnswers } from "./answers.ts";
import { borrowing, BORROWING_PROCESSORS } from "./borrowing.ts";
import { bulk, cdnaSpeed, choices, copies, speed } from "./corpus.ts";
import { measureEmulator } from "./emulator.ts";
import { huge, large, library, scaling, startup } from "./generated.ts";
import { listings } from "./listings.ts";
import { type Bench, printTable, sampleOf } from "./measure.ts";
import { objdump } from "./objdump.ts";
import { piglit } from "./piglit.ts";
import { profiledAnswers, profiling } from "./profiling.ts";
import { raising, roundTrip } from "./round_trip.ts";
import { size } from "./size.ts";

function emulator(): void {
  const byWorkload = measureEmulator();
  const rows = Object.entries(byWorkload).map(([name, rate]) => [name, (rate / 1e6).toFixed(1)]);
  printTable("Emulator", ["Workload", "Million wave instructions a second"], rows);
}

const PARTS: Readonly<Record<string, (bench: Bench) => void | Promise<void>>> = {
  speed,
  bulk,
  copies,
  "cdna-speed": cdnaSpeed,
  choices,
  size,
  large,
  huge,
  scaling,
  library,
  startup,
  emulator,
  answers,
  "cdna-answers": cdnaAnswers,
  borrowing,
  listings,
  objdump,
  profiling,
  "profiled-answers": profiledAnswers,
  raising,
  "round-trip": roundTrip,
  piglit,
};

/** The objects that a part takes, if not those for gfx1250. */
const PROCESSORS_OF: Readonly<Record<string, readonly string[]>> = {
  "cdna-speed": BORROWING_PROCESSORS,
  borrowing: BORROWING_PROCESSORS,
  "cdna-answers": BORROWING_PROCESSORS,
  listings: PROCESSORS,
  objdump: BORROWING_PROCESSORS,
  profiling: PROCESSORS,
  "profiled-answers": PROCESSORS,
};

function fail(message: string): never {
  console.error(`bench: ${message}`);
  Deno.exit(2);
}

function objectsIn(folder: string, processors: readonly string[]): string[] {
  return readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => `${parentPath}/${name}`)
    .filter((path) => processors.includes(sniffProcessor(Deno.readFileSync(path)) ?? "")).sort();
}

async function run(): Promise<void> {
  const { values: { only, all, binary, sample, piglit: piglitFolder }, positionals } = parseArgs({
    args: Deno.args,
    allowPositionals: true,
    options: {
      only: { type: "string", default: "speed" },
      all: { type: "boolean" },
      binary: { type: "string" },
      sample: { type: "string" },
      piglit: { type: "string", default: "/usr/lib/x86_64-linux-gnu/piglit" },
    },
  });
  const names = all ? Object.keys(PARTS) : only.split(",");
  if (positionals.length !== 1 || !names.every((name) => name in PARTS) || !/^[1-9]\d*$/.test(sample ?? "1")) {
    const parts = Object.keys(PARTS).join(",");
    fail(`usage: deno task bench FOLDER [--only ${parts} | --all] [--binary FILE] [--sample N] [--piglit FOLDER]`);
  }
  if (names.includes("piglit") && !existsSync(piglitFolder)) {
    fail(`there is no ${piglitFolder}: apt install piglit, or name its folder with --piglit`);
  }
  const filesOf = new Map(names.map((name) => {
    const processors = PROCESSORS_OF[name] ?? ["gfx1250"];
    const files = objectsIn(positionals[0], processors);
    if (files.length === 0) fail(`${positionals[0]} holds no code object for ${processors.join(" or ")}`);
    return [name, sample === undefined ? files : sampleOf(files, Number(sample))];
  }));

  const scratch = Deno.makeTempDirSync();
  addEventListener("unload", () => Deno.removeSync(scratch, { recursive: true }));
  const hotswap = binary !== undefined ? [binary] : [
    Deno.execPath(),
    "run",
    "--no-config",
    "--no-lock",
    RUN_FLAGS,
    ...PERMISSIONS,
    bundleCommandLine(`${scratch}/cli`),
  ];
  for (const [name, files] of filesOf) await PARTS[name]({ hotswap, files, piglitFolder, scratch });
}

await run().catch((error: Error) => fail(`${error.message} (it needs GNU time and llvm-objdump-22)`));
