/**
 * `hotswap disasm`: lists code in LLVM's syntax.
 *
 * @module
 */

import { Command, type CommandUnknownOpts } from "@commander-js/extra-typings";
import { decodeObject } from "../lib/analysis/decode.ts";
import { CodeView } from "../lib/explain/code_view.ts";
import { describeEntry, listCode } from "../lib/explain/listing.ts";
import { provenanceOf } from "../lib/object/provenance.ts";
import { readCodeObject } from "../lib/object/read.ts";
import type { CodeObject } from "../lib/object/types.ts";
import { InputError } from "../lib/support/errors.ts";
import { counted, printable } from "../lib/support/text.ts";
import { findTarget, PROCESSORS } from "../lib/target/targets.ts";
import { type FoundObject, placeName } from "../lib/toolkit/finding.ts";
import { complain } from "./_cli/failure.ts";
import { forEachObject, readOneObject } from "./_cli/objects.ts";
import { isOutputClosed, print, write } from "./_cli/output.ts";
import { examples, runAlone } from "./_cli/run.ts";

interface Options {
  readonly kernel?: string;
  readonly member?: string;
  readonly json?: true;
}

export function command(): CommandUnknownOpts {
  return new Command("disasm")
    .description(
      "List gfx1250 or gfx1201 code in LLVM's syntax, with labels and addresses. A VGPR outside " +
        "bank 0 is followed by its full number. In a rewritten object, each line says where it came from.",
    )
    .argument("<in>", "a code object, a container, or -")
    .option("--kernel <name>", "only this kernel and what it calls, or only this device function")
    .option("--member <path>", "only this member of a container")
    .option("--json", "print one line of JSON for each object")
    .addHelpText(
      "after",
      examples(
        ["hotswap disasm kernel.co --kernel gemm", "Read one kernel"],
        ["hotswap disasm kernel.co --json | jq -r '.code[].text // empty' | sort | uniq -c", "Count instructions"],
      ),
    )
    .action(disassemble);
}

async function disassemble(path: string, options: Options): Promise<void> {
  const { kernel, member } = options;
  if (member !== undefined) {
    const found = await readOneObject(path, member);
    return list(found, readCodeObject(found.bytes), options);
  }
  let [passedOver, taken] = [0, 0];
  await forEachObject([path], (found) => {
    const isMember = found.member !== undefined;
    if (isMember && !PROCESSORS.includes(found.processor)) {
      passedOver++;
      return complain(`note: skipped, as hotswap cannot decode ${found.processor}`, placeName(found));
    }
    const object = readCodeObject(found.bytes);
    const hasName = kernel === undefined || [...object.kernels, ...object.symbols].some(({ name }) => name === kernel);
    if (isMember && !hasName) return void passedOver++;
    taken++;
    list(found, object, options);
  });
  if (taken === 0 && passedOver > 0) {
    const wanted = kernel === undefined ? "code that hotswap can decode" : `a kernel or function ${printable(kernel)}`;
    throw new InputError(`No member of ${printable(path)} has ${wanted}`);
  }
}

function list(found: FoundObject, object: CodeObject, { kernel, json }: Options): void {
  // A listing is worth having even if the kernels differ in wave size.
  const target = findTarget(object.processor, object.kernels[0]?.descriptor.waveSize ?? 32);
  const view = new CodeView(object, decodeObject(object, target));
  if (kernel !== undefined) view.addressNamed(kernel);
  const { path, member, processor } = found;
  // The listing of a large object is too long to hold, so its JSON is written in pieces.
  if (json) write(`${JSON.stringify({ path, member, processor }).slice(0, -1)},"code":[`);
  else print(`; ${printable(placeName(found))}: ${object.target}`);
  let [entries, stops] = [0, 0];
  for (const entry of listCode(view, { kernel, provenance: provenanceOf(object) })) {
    if (isOutputClosed()) return;
    if (json) write((entries++ > 0 ? "," : "") + JSON.stringify(entry));
    else for (const line of describeEntry(entry, view)) print(line);
    if (entry.kind === "stop") stops++;
  }
  if (json) print("]}");
  if (stops > 0) {
    complain(`warning: decoding stopped in ${counted(stops, "place")}, so code may be missing`, placeName(found));
  }
}

if (import.meta.main) await runAlone(command);
