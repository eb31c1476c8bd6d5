/**
 * Compares the metadata notes. Only counts, the revision and the target may change, and they must suit the descriptors.
 *
 * @module
 */

import { metadataNotes } from "../../object/metadata.ts";
import { Cursor } from "../../object/msgpack.ts";
import { withProcessor } from "../../object/processor.ts";
import type { CodeObject } from "../../object/types.ts";
import { isSameBytes } from "../../support/bytes.ts";
import { printable } from "../../support/text.ts";
import type { Findings } from "../program/findings.ts";
import type { KernelPair } from "../program/kernels.ts";
import type { Rules } from "../program/rules.ts";

export function checkMetadata(
  { tags }: Rules,
  old: CodeObject,
  object: CodeObject,
  kernels: readonly KernelPair[],
  findings: Findings,
): void {
  const documents = ({ bytes, sections }: CodeObject): Uint8Array[] =>
    sections.flatMap((section) => metadataNotes(bytes, section)).map((note) => note.document);
  const before = documents(old);
  const after = documents(object);
  const privateSizes = new Map<string, number>();
  const fail = (kernel: string | undefined, message: string): void =>
    findings.inKernel({ kind: "bad-metadata" }, kernel, message);
  if (before.length !== after.length) return fail(undefined, "the number of metadata notes changed");
  before.forEach((document, index) => {
    if (isSame(document, after[index])) return;
    const key = changedKey(
      document,
      after[index],
      object,
      tags ? [...MUTABLE_KEYS, tags.metadataKey] : MUTABLE_KEYS,
      privateSizes,
    );
    if (key !== undefined) fail(undefined, `${printable(key)} changed`);
  });

  for (const { old, kernel } of kernels) {
    const { descriptor, vgprCount, sgprCount } = kernel;
    if ((sgprCount ?? 0) < (old.sgprCount ?? 0)) fail(kernel.name, ".sgpr_count fell");
    if ((vgprCount ?? 0) < (old.vgprCount ?? 0)) fail(kernel.name, ".vgpr_count fell");
    if (vgprCount !== old.vgprCount && (vgprCount ?? 0) > descriptor.allocatedVgprs) {
      fail(kernel.name, `.vgpr_count is ${vgprCount}, and the descriptor gives ${descriptor.allocatedVgprs}`);
    }
    if (kernel.revision !== old.revision && (old.revision === undefined || kernel.revision !== tags?.stepping)) {
      fail(
        kernel.name,
        tags ? `${tags.metadataKey} changed to something other than ${tags.stepping}` : "the revision changed",
      );
    }
    const size = privateSizes.get(descriptor.symbol);
    const hasGrown = descriptor.scratchBytes !== old.descriptor.scratchBytes;
    if (size === undefined ? hasGrown && kernel.maxWorkgroupSize !== undefined : size !== descriptor.scratchBytes) {
      fail(kernel.name, `.private_segment_fixed_size is not the descriptor's ${descriptor.scratchBytes}`);
    }
  }
}

const PRIVATE_SIZE = ".private_segment_fixed_size";
const MUTABLE_KEYS: readonly string[] = [".sgpr_count", ".vgpr_count", ".agpr_count", PRIVATE_SIZE];

/** The first key that differs and may not. Notes each private size that changed, by descriptor symbol. */
function changedKey(
  before: Uint8Array,
  after: Uint8Array,
  object: CodeObject,
  mutableKeys: readonly string[],
  sizes: Map<string, number>,
): string | undefined {
  const text = (value: Uint8Array | undefined): string => new Cursor(value ?? NO_VALUE, "metadata").string("a name");
  const [old, now] = [valuesOf(before), valuesOf(after)];
  const key = firstDifference(old, now, ["amdhsa.kernels", "amdhsa.target"]);
  if (key !== undefined) return key;
  const [oldTarget, target] = [text(old.get("amdhsa.target")), text(now.get("amdhsa.target"))];
  if (target !== oldTarget && target !== withProcessor(oldTarget, object.processor)) return "amdhsa.target";
  const [oldKernels, kernels] = [itemsOf(old.get("amdhsa.kernels")), itemsOf(now.get("amdhsa.kernels"))];
  if (oldKernels.length !== kernels.length) return "amdhsa.kernels";
  for (const [index, kernel] of kernels.entries()) {
    if (isSame(kernel, oldKernels[index])) continue;
    const [oldValues, values] = [valuesOf(oldKernels[index]), valuesOf(kernel)];
    const key = firstDifference(oldValues, values, mutableKeys);
    if (key !== undefined) return key;
    const size = values.get(PRIVATE_SIZE);
    if (isSame(size, oldValues.get(PRIVATE_SIZE))) continue;
    if (size === undefined) return PRIVATE_SIZE;
    sizes.set(text(values.get(".symbol")), new Cursor(size, "metadata").count(PRIVATE_SIZE));
  }
  return undefined;
}

/** The empty string, encoded. */
const NO_VALUE = Uint8Array.of(0xa0);

function firstDifference(
  a: Map<string, Uint8Array>,
  b: Map<string, Uint8Array>,
  ignored: readonly string[],
): string | undefined {
  return [...a.keys(), ...b.keys()].find((key) => !ignored.includes(key) && !isSame(a.get(key), b.get(key)));
}

function valuesOf(map: Uint8Array): Map<string, Uint8Array> {
  const cursor = new Cursor(map, "metadata");
  const values = new Map<string, Uint8Array>();
  for (let pairs = cursor.map("a value"); pairs > 0; pairs--) values.set(cursor.key(), take(cursor, map));
  return values;
}

function itemsOf(list: Uint8Array | undefined): Uint8Array[] {
  if (list === undefined) return [];
  const cursor = new Cursor(list, "metadata");
  const items: Uint8Array[] = [];
  for (let left = cursor.array("a value"); left > 0; left--) items.push(take(cursor, list));
  return items;
}

function take(cursor: Cursor, bytes: Uint8Array): Uint8Array {
  const start = cursor.position;
  cursor.skip();
  return bytes.subarray(start, cursor.position);
}

export function isSame(a: Uint8Array | undefined, b: Uint8Array | undefined): boolean {
  return a === undefined || b === undefined ? a === b : isSameBytes(a, b);
}
