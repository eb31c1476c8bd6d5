/**
 * The one definition of a recipe's shape. The checks, the TypeScript type and the JSON Schema all come from it.
 *
 * @module
 */

import { z } from "zod";
import { FAR_JUMPS, PLACEMENTS, SGPR_POLICIES } from "../layout/choices.ts";
import type { Pass } from "../passes/pass.ts";
import { unsupportedProcessor } from "../support/text.ts";
import { DEFAULT_PROCESSOR, PROCESSORS } from "../target/targets.ts";
import { definedOnly } from "./model.ts";
import { DEFAULT_TARGET } from "./processors.ts";
import { choice, count, flag, isMapping, list, mapping, ONE_ITEM, SHORT_FORMS } from "./schema_parts.ts";

export const RECIPE_VERSION = 1;

const TEXT = { type: "string" };
const NUMBER = { type: "integer" };

const text = z.string().trim().min(1);
const texts = list(text);
/** YAML reads `[s_mov_b32 s0, 1]` as two items. */
const OPERAND = /^(-?\d|[sv](\d|\[)|_$|\$(?!instruction|mnemonic)|(m0|vcc|exec|off|null)\b)/;
const instructions = z.preprocess(
  (value: string) => typeof value === "number" ? String(value) : value,
  z.string().trim().refine(
    (line) => !OPERAND.test(line),
    "expected an instruction; in a [list], put quotes around each",
  ),
);
const assembly = list(instructions);
/** YAML reads the list item `skip:` as a mapping. */
function labelled(item: string): unknown {
  const [[label, line] = [], ...others] = isMapping(item) ? Object.entries(item) : [];
  return others.length === 0 && /^[a-z_.][\w.]*$/i.test(label ?? "") && (line === null || typeof line === "string")
    ? `${label}: ${line ?? ""}`
    : item;
}
const newCode = list(z.preprocess(labelled, instructions));
const textOrNumber = z.union([z.string(), z.number()], { error: 'expected a number, or text such as ">=104"' });
const comparisons = list(textOrNumber);

const processors = list(choice("processor", PROCESSORS, (name) => unsupportedProcessor(name, PROCESSORS)))
  .refine((names) => names.length > 0, "expected at least one processor");
const waveSize = z.preprocess(
  (value: 32 | 64) => typeof value === "string" ? Number(value) : value,
  z.literal([32, 64], { error: "expected 32 or 64" }),
);
const { steppings, examples } = DEFAULT_TARGET;

const site = mapping({
  kernel: text.optional().describe("A kernel or device function."),
  offset: count().optional().describe("Bytes from its first instruction."),
  address: count().optional().describe("An address in the input, in place of kernel and offset."),
  last: count().optional().describe("Makes it a range, up to and with this offset or address."),
}, {
  schemas: [TEXT, NUMBER],
  expand(value: string | number): unknown {
    const [, first = value, last] = /^(.*?\w)\s*\.\.\s*(\w+)$/.exec(String(value)) ?? [];
    const [, kernel, offset] = /^(.+?)\s*\+\s*(\w+)$/.exec(String(first)) ?? [];
    return definedOnly(kernel === undefined ? { address: first, last } : { kernel, offset, last });
  },
});
const sites = list(site).optional()
  .describe("Instructions, each as KERNEL+OFFSET or an address; or ranges, such as gemm+0x40..0x80.");

const LOOP_KINDS = { any: {}, innermost: { innermost: true }, outermost: { depth: 1 } } as const;
const loopKinds = Object.keys(LOOP_KINDS) as (keyof typeof LOOP_KINDS)[];
const loop = mapping({
  innermost: flag().optional().describe("Whether it has no loop inside it."),
  depth: comparisons.optional().describe('1 for a loop that is in no other: 2, ">=2".'),
  has: assembly.optional().describe("Patterns, one of which an instruction of the loop matches."),
}, {
  schemas: [{ enum: loopKinds }],
  expand: (kind: keyof typeof LOOP_KINDS) =>
    LOOP_KINDS[loopKinds.find((each) => each === String(kind).toLowerCase())!] ?? kind,
  expected: `${loopKinds.join(", ")} or a mapping such as { depth: 2 }`,
});
const loops = list(loop).optional().describe(`The instructions of loops: ${loopKinds.join(", ")}, or tests on a loop.`);

const selectorTests = {
  "name": texts.optional().describe("Kernel names: globs, or /regular expressions/."),
  "demangled": texts.optional().describe("C++ names such as ck::gemm<*>: globs, or /regular expressions/."),
  "file": texts.optional().describe("The input's path, or its last parts."),
  "member": texts.optional().describe("The object's path inside a container."),
  "sgpr-count": comparisons.optional().describe('The declared SGPRs: 64, ">=104" or "32..64".'),
  "vgpr-count": comparisons.optional().describe("The declared VGPRs."),
  "wave-size": waveSize.optional().describe("The lanes of a wave."),
  "code-size": comparisons.optional().describe('The bytes of the kernel\'s own instructions: ">64k".'),
  "has": assembly.optional().describe("Patterns, one of which an instruction of the kernel matches."),
  "at": sites,
  "loop": loops,
};
type SelectorTests = z.ZodObject<typeof selectorTests>;

export interface SelectorData extends z.output<SelectorTests> {
  readonly all?: SelectorData[];
  readonly any?: SelectorData[];
  readonly not?: SelectorData;
}

interface SelectorMapping extends z.input<SelectorTests> {
  readonly all?: SelectorSpec | readonly SelectorSpec[];
  readonly any?: SelectorSpec | readonly SelectorSpec[];
  readonly not?: SelectorSpec;
}

/** Picks kernels. All of its keys must hold. Text alone is a name. */
export type SelectorSpec = SelectorMapping | string | readonly string[];

const nested: z.ZodType<SelectorData, SelectorSpec> = z.lazy(() => selectorSchema);

export const selectorSchema: z.ZodType<SelectorData, SelectorSpec> = mapping({
  ...selectorTests,
  all: list(nested).optional().describe("Selectors that must all hold."),
  any: list(nested).optional().describe("Selectors of which one must hold."),
  not: nested.optional().describe("A selector that must not hold."),
}, {
  schemas: [TEXT, { type: "array", items: TEXT }],
  expand: (value: string | readonly string[]) =>
    Array.isArray(value) && value.some(isMapping) ? { any: value } : { name: value },
});

const growth = mapping({ bytes: count().optional(), percent: z.number().min(0).optional() }, {
  schemas: [NUMBER, TEXT],
  expand: (value: number | `${number}%`) =>
    /^[\d.]+\s*%$/.test(String(value)) ? { percent: parseFloat(String(value)) } : { bytes: value },
});

const settings = {
  "placement": choice("placement", PLACEMENTS).optional().describe("Where new code goes."),
  "far-jump": choice("far jump", FAR_JUMPS).optional().describe("How a distant trampoline is reached."),
  "sgpr-policy": choice("SGPR policy", SGPR_POLICIES).optional().describe("Which SGPRs may be borrowed."),
  "max-growth": growth.optional().describe('How much a function may grow: bytes, or a share such as "10%".'),
};

const passUse = mapping({ name: text, ...settings }, { schemas: [TEXT], expand: (name: string) => ({ name }) });

const layer = {
  ...settings,
  passes: list(passUse).optional().describe("Passes to add: names, or a name with settings for that pass alone."),
  skip: texts.optional().describe('Passes to remove, or "all".'),
};

const rule = mapping({
  kernels: selectorSchema.optional().describe("Which kernels the rule is for. Without it, all."),
  at: sites,
  loop: loops,
  ...layer,
});

const queryKeys = {
  "match": assembly.optional()
    .describe(`Patterns such as \`${examples!.pattern}\`, of which one must match; or kernel-entry, or block-start.`),
  "sequence": assembly.optional().describe("In place of match: patterns for instructions of one block, in order."),
  "max-gap": count(256).optional().describe("The most other instructions within a sequence. The default is 16."),
  "where": z.record(z.string(), comparisons).optional()
    .describe("By capture or register, conditions of which one must hold: >=4, vgpr, dead, $other..."),
  "unless-preceded-by": assembly.optional().describe("Patterns for the instruction before, in the same block."),
  "unless-followed-by": assembly.optional().describe("Patterns for the instruction after, in the same block."),
};

export const querySchema = mapping(queryKeys, {
  schemas: [TEXT],
  expand: (sequence: string | readonly string[]) => ({ sequence }),
});

const passDefinition = mapping({
  "summary": z.string().optional().describe("One line about the pass."),
  ...queryKeys,
  "scratch": z.record(z.string(), text).optional().describe("Registers to borrow, by name: sgpr, 2 sgprs, 4 vgprs."),
  "before": newCode.optional().describe("Instructions to run before the matched one."),
  "replace": newCode.optional().describe("Instructions to run in its place."),
  "after": newCode.optional().describe("Instructions to run after it."),
  "refuse": text.optional().describe("Refuses the object, for this reason, in place of editing it."),
  "changes": texts.optional().describe("State that the pass means to change: scc, vcc, m0, memory, s[4:5], v7..."),
});

const testCase = mapping({
  name: text,
  kernel: mapping({
    "name": text.optional(),
    "file": text.optional(),
    "processor": processors.optional().describe("Those of the recipe's that the case is for. The default is all."),
    "wave-size": waveSize.optional().describe("The default is each that the processor has."),
    "sgpr-count": count(108).optional(),
    "vgpr-count": count(1024).optional(),
  }, { schemas: [TEXT], expand: (name: string) => ({ name }) }).optional().describe("What the selectors see."),
  before: assembly.describe("The kernel's code."),
  after: assembly.optional().describe("What it must become. $name stands for any operand."),
  refused: text.optional().describe("In place of `after`, the code of the refusal that it must get."),
});

const recipeKeys = {
  "$schema": z.string().optional(),
  "version": z.literal(RECIPE_VERSION).describe("The version of the recipe format."),
  "name": text.optional().describe("For reports. The default is the file's name."),
  "description": z.string().optional(),
  "extends": texts.optional().describe("Built-in recipes or paths. Without it, a recipe starts with no passes."),
  "processor": processors.optional().describe(`The objects that it is for. The default is ${DEFAULT_PROCESSOR}.`),
  "from": text.optional().describe(`What the input was built for. The default is ${steppings!.defaultSource}.`),
  "to": text.optional().describe(`What the output is for. The default is ${steppings!.defaultTarget}.`),
  "entry-trampolines": flag().optional().describe("Gives each kernel the entry prologue."),
  "strict-mode": flag().optional().describe("For a B0 target, adds the B0 tensor mask."),
  "own-callers": flag().optional().describe("Says that no kernel of another object calls the object's functions."),
  ...layer,
  "define": z.record(z.string(), passDefinition).optional().describe("Passes of your own, by name."),
  "rules": list(rule).optional().describe("In order; a later rule overrides an earlier one."),
  "tests": list(testCase).optional().describe("Cases for `hotswap recipe test`."),
};

export const recipeSchema = mapping(recipeKeys);

export type RecipeData = z.output<typeof recipeSchema>;
export type SettingsData = z.output<z.ZodObject<typeof settings>>;
export type LayerData = z.output<z.ZodObject<typeof layer>>;
export type PassData = z.output<typeof passDefinition>;
export type QueryData = z.output<typeof querySchema>;
export type SiteData = z.output<typeof site>;
export type LoopData = z.output<typeof loop>;
export type TestData = z.output<typeof testCase>;

/** What a recipe's pass says of its matches. Text alone is a pattern, and several lines or items are a sequence. */
export type PatternSpec = z.input<typeof querySchema>;

/** A recipe in TypeScript. It has the keys of one in YAML, and `define` may also hold passes that are code. */
export interface RecipeSpec extends Omit<z.input<typeof recipeSchema>, "define"> {
  readonly define?: Readonly<Record<string, z.input<typeof passDefinition> | Pass>>;
}

/** For editors. It has the usual spelling of each key and value. */
export function recipeJsonSchema(): object {
  const schema = z.toJSONSchema(recipeSchema, { io: "input", target: "draft-7" });
  // A short form is expanded before the check, so the generator cannot see it.
  const withShortForms = (_key: string, node: unknown): unknown => {
    if (!isMapping(node) || !(SHORT_FORMS in node)) return node;
    const { [SHORT_FORMS]: forms, description, ...full } = node;
    return { ...definedOnly({ description }), anyOf: [full, ...forms === ONE_ITEM ? [full.items] : forms as object[]] };
  };
  return { title: "hotswap recipe", ...JSON.parse(JSON.stringify(schema), withShortForms) };
}
