/**
 * Checks a recipe, follows its `extends`, and flattens it to layers. The caller supplies the files.
 *
 * @module
 */

import { BUILT_IN_PASSES, CLOSING_PASSES } from "../passes/list.ts";
import type { Pass } from "../passes/pass.ts";
import { cached } from "../support/cached.ts";
import { InputError } from "../support/errors.ts";
import { BUILT_IN_RECIPES, builtInRecipe } from "./built_in.ts";
import { definePass } from "./definition.ts";
import { lineOf, Mistakes, type RecipeDocument } from "./document.ts";
import { layersOf } from "./layers.ts";
import { ALL_PASSES, definedOnly, type Recipe, type Scope } from "./model.ts";
import { canonicalName, nearest } from "./names.ts";
import { passNames } from "./overrides.ts";
import { conversionOf, coverOf, normalized, requireSteppings, steppingsOf, targetsFor } from "./processors.ts";
import { type PassData, RECIPE_VERSION, type RecipeData, recipeSchema, type TestData } from "./schema.ts";
import { isMapping, parseWith } from "./schema_parts.ts";
import type { Blame } from "./user_pass.ts";

export interface RecipeFiles {
  /** Where `path` leads from the file `from`. `identity` is the same for every path to one file. Throws `InputError`. */
  find(path: string, from: string | undefined): RecipeFile;
  readonly blame: Blame;
}

export interface RecipeFile {
  readonly path: string;
  readonly identity: string;
  /** The default for the recipe's `name`. */
  readonly name: string;
  /** Whether reading it runs it. */
  readonly isCode: boolean;
  read(): Promise<RecipeDocument>;
}

export interface LoadedRecipe extends Recipe {
  /** The file's own, not those of the recipes that it extends. */
  readonly tests: readonly TestData[];
  readonly document: RecipeDocument;
}

const RESERVED = [...BUILT_IN_PASSES, ...CLOSING_PASSES].map(({ name }) => name).concat(ALL_PASSES);
const EMPTY: Recipe = { name: "", layers: [], defined: [], warnings: [] };

/** A file whose shape is sound, and the recipes that it extends. */
interface Source {
  readonly file: RecipeFile;
  readonly document: RecipeDocument;
  readonly data: RecipeData;
  readonly definitions: readonly [string, PassData | Pass][];
  readonly parents: readonly (Source | Recipe)[];
}

/**
 * All the files are read before any is compiled, since each is compiled for the processors of the whole.
 *
 * @throws {InputError} With one line, `file:line:column: cause`, for each mistake.
 */
export async function loadRecipe(file: RecipeFile, files: RecipeFiles): Promise<LoadedRecipe> {
  const source = await new Reader(files).read(file, []);
  const { processors } = scopeOf(source);
  const compile: (source: Source) => Recipe = cached((each) => {
    const parents = each.parents.map((parent) => "layers" in parent ? parent : compile(parent));
    return compileFile(each, { ...parents.reduce(merged, EMPTY), processors }, files.blame, each === source);
  });
  const { data: { tests = [] }, document } = source;
  return { ...compile(source), namesProcessors: namesProcessors(source), tests, document };
}

const namesProcessors: (source: Source) => boolean = cached(({ data, parents }) =>
  data.processor !== undefined || parents.some((parent) => !("layers" in parent) && namesProcessors(parent))
);

/** A name that another covers cannot stand alone: the recipe would pass over the very code that needs it. */
function ownScope(names: readonly string[], document: RecipeDocument): Scope {
  const processors = normalized(names);
  const alone = processors.find((name) => coverOf(name) !== undefined);
  if (alone === undefined) return { processors };
  const cover = coverOf(alone);
  const message = `${alone} would leave out all ${cover} code; write ${cover}, which covers both. ` +
    `To mark the outputs as ${alone}, add "to: ${alone}"`;
  throw new InputError(lineOf({ place: document.locate(["processor"]), message }));
}

/** A file's own `processor`, or else the one on which its parents agree. */
const scopeOf: (source: Source) => Scope = cached(({ data, document, parents }) => {
  if (data.processor !== undefined) return ownScope(data.processor, document);
  const lists = parents.map((parent) => ("layers" in parent ? parent : scopeOf(parent)).processors)
    .filter((list) => list !== undefined);
  const distinct = [...new Set(lists.map((list) => `[${list.join(", ")}]`))];
  if (distinct.length <= 1) return { processors: lists[0] };
  const message = `these recipes are for different processors, ${distinct.join(" and ")}; add "processor" to this one`;
  throw new InputError(lineOf({ place: document.locate(["extends"]), message }));
});

/** What two parents have in common counts once, where it first comes. A pass that is defined again keeps its turn. */
function merged(parent: Recipe, child: Recipe): Recipe {
  const { name, from, to, entryTrampolines, strictMode, ownCallers } = child;
  const added = child.defined.filter((pass) => !parent.layers.includes(pass.definedIn));
  return {
    ...parent,
    ...definedOnly({ name, from, to, entryTrampolines, strictMode, ownCallers }),
    layers: [...new Set([...parent.layers, ...child.layers])],
    defined: [...new Map([...parent.defined, ...added].map((defined) => [defined.pass.name, defined])).values()],
    warnings: [...new Set([...parent.warnings, ...child.warnings])],
  };
}

class Reader {
  readonly #read = new Map<string, Source>();

  constructor(readonly files: RecipeFiles) {}

  /** `chain` holds the files that extend this one. */
  async read(file: RecipeFile, chain: readonly RecipeFile[]): Promise<Source> {
    const known = this.#read.get(file.identity);
    if (known !== undefined) return known;
    const document = await file.read();
    const mistakes = new Mistakes(document);
    const { data, definitions } = readShape(document, mistakes);
    const parents: (Source | Recipe)[] = [];
    for (const [n, name] of (data.extends ?? []).entries()) {
      const next = builtInRecipe(name) ?? mistakes.attempt(["extends", n], () => this.#find(name, [...chain, file]));
      if (next !== undefined) parents.push("layers" in next ? next : await this.read(next, [...chain, file]));
    }
    mistakes.throwIfAny();
    const source = { file, document, data, definitions, parents };
    this.#read.set(file.identity, source);
    return source;
  }

  #find(name: string, chain: readonly RecipeFile[]): RecipeFile {
    const child = chain.at(-1)!;
    const file = withBuiltInHint(name, () => this.files.find(name, child.path));
    const start = chain.findIndex(({ identity }) => identity === file.identity);
    if (start >= 0) {
      throw new InputError(
        `extends makes a cycle: ${[...chain.slice(start), file].map(({ path }) => path).join(" -> ")}`,
      );
    }
    if (file.isCode && !child.isCode) {
      throw new InputError(`a YAML or JSON recipe never runs code, so it cannot extend ${name}; extend the other way`);
    }
    return file;
  }
}

/** `parent` is all that the file extends, and has the processors to compile for. */
function compileFile(
  { file, document, data, definitions }: Source,
  parent: Recipe,
  blame: Blame,
  isOutermost: boolean,
): Recipe {
  const mistakes = new Mistakes(document);
  const targets = targetsFor(parent);
  const names = new Set<string>();
  const passes = definitions.flatMap(([key, definition]) => {
    const name = canonicalName(key);
    const problem = nameProblem(name, names);
    if (problem !== undefined) mistakes.add(["define", key], problem, "key");
    names.add(name);
    return definePass(name, definition, ["define", key], { targets, mistakes, blame }) ?? [];
  });
  const layers = layersOf(data, [...names, ...passNames(parent)], targets, mistakes);
  const defined = passes.map((pass) => ({ ...pass, definedIn: layers[0] }));
  const { name = file.name, from, to, "entry-trampolines": entryTrampolines, "strict-mode": strictMode } = data;
  const ownCallers = data["own-callers"];
  const recipe = merged(parent, {
    name,
    from,
    to,
    entryTrampolines,
    strictMode,
    ownCallers,
    layers,
    defined,
    warnings: [],
  });
  // A parent may have been written for other processors, and its steppings then say nothing.
  if (isOutermost || steppingsOf(recipe) !== undefined) checkSteppings(recipe, data, mistakes);
  mistakes.throwIfAny();
  return recipe;
}

/** A file that cannot be found may be a slip for a built-in recipe. */
export function withBuiltInHint(name: string, find: () => RecipeFile): RecipeFile {
  try {
    return find();
  } catch (error) {
    const guess = nearest(name, BUILT_IN_RECIPES.map((recipe) => recipe.name));
    if (!(error instanceof InputError) || guess === undefined) throw error;
    throw new InputError(`${error.message}; did you mean ${guess}?`);
  }
}

function nameProblem(name: string, earlier: ReadonlySet<string>): string | undefined {
  if (!/^[a-z][a-z0-9-]{0,63}$/.test(name)) return "a pass's name is up to 64 letters, digits and hyphens";
  if (RESERVED.includes(name)) return `${name} is the name of a built-in pass; choose another`;
  return earlier.has(name) ? `the pass ${name} is defined twice` : undefined;
}

/** A newer version may have any keys, so that is the only mistake to report. */
function checkVersion(data: Record<string, unknown>, mistakes: Mistakes): void {
  const version = Number(String(data.version));
  if (data.version === undefined) mistakes.add([], `the key version is missing; add "version: ${RECIPE_VERSION}"`);
  else if (version > RECIPE_VERSION) {
    mistakes.add(
      ["version"],
      `this recipe is version ${version}, and hotswap reads ${RECIPE_VERSION}; upgrade hotswap`,
    );
    mistakes.throwIfAny();
  } else if (version !== RECIPE_VERSION) mistakes.add(["version"], `the version must be ${RECIPE_VERSION}`);
}

/** The schema's view of the data, and each definition in order: passes that are code go round the schema. */
function readShape(
  { data: given }: RecipeDocument,
  mistakes: Mistakes,
): { data: RecipeData; definitions: [string, PassData | Pass][] } {
  if (!isMapping(given)) {
    mistakes.add([], `a recipe is a mapping that starts with "version: ${RECIPE_VERSION}"; try hotswap recipe init`);
    mistakes.throwIfAny();
  }
  // A heading with nothing under it says nothing.
  const entries = Object.entries(given as object).filter(([, value]) => value !== null && value !== undefined);
  const versionKey = entries.find(([key]) => canonicalName(key) === "version")?.[0] ?? "version";
  const raw: Record<string, unknown> = Object.fromEntries(entries);
  checkVersion({ version: raw[versionKey] }, mistakes);
  const all = Object.entries(isMapping(raw.define) ? raw.define : {});
  const isCode = (value: unknown): value is Pass => isMapping(value) && typeof value.plan === "function";
  if (all.length > 0) raw.define = Object.fromEntries(all.filter(([, value]) => !isCode(value)));
  const data = parseWith(recipeSchema, { ...raw, [versionKey]: RECIPE_VERSION }, mistakes);
  mistakes.throwIfAny();
  const written = data!.define ?? {};
  const definitions = all.length === 0
    ? Object.entries(written)
    : all.filter(([key, value]) => isCode(value) || Object.hasOwn(written, key))
      .map(([key, value]): [string, PassData | Pass] => [key, isCode(value) ? value : written[key]]);
  return { data: data!, definitions };
}

function checkSteppings(recipe: Recipe, data: RecipeData, mistakes: Mistakes): void {
  const keys = (["from", "to"] as const).filter((key) => data[key] !== undefined);
  const earlier = mistakes.found.length;
  for (const key of keys) mistakes.attempt([key], () => requireSteppings(recipe).check(data[key]!));
  if (mistakes.found.length === earlier) mistakes.attempt([keys.at(-1) ?? "from"], () => conversionOf(recipe));
}
