/**
 * Loads a user's TypeScript. A compiled binary cannot import a file that it was not built with, so the types are
 * stripped, imports become calls, and the result is evaluated with every statement on its own line number.
 *
 * @module
 */

import { init as lexerIsReady, parse } from "es-module-lexer";
import { dirname, isAbsolute, join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { transform } from "sucrase";
import { placesIn } from "../recipe/document.ts";
import { decodeText } from "../recipe/text_file.ts";
import { InputError } from "../support/errors.ts";
import { sha256 } from "../support/hash.ts";
import { reading, readInput } from "../support/system/read.ts";
import { printable } from "../support/text.ts";
import { sourceUrlFor } from "./blame.ts";
import { host } from "./host.ts";

type Exports = Record<string, unknown>;

export interface UserModule {
  readonly text: string;
  readonly exports: Exports;
}

export interface LoaderOptions {
  /** Allows only imports whose text `hash()` covers: static ones, of files, `node:` modules and hotswap. */
  readonly isHashed?: boolean;
}

const OWN_NAME = "hotswap";
/** The lexer's kinds of import. */
const [STATIC, META] = [-1, -2];

function withLineOfError<T>(path: string, compile: () => T): T {
  try {
    return compile();
  } catch (error) {
    const { message, loc } = error as Error & { loc?: { line: number; column: number } };
    const place = loc === undefined ? path : `${path}:${loc.line}:${loc.column}`;
    throw new InputError(printable(`${place}: ${message.replace(/ \(\d+:\d+\)$/, "")}`));
  }
}

export class ModuleLoader {
  readonly #modules = new Map<string, UserModule>();

  constructor(readonly options: LoaderOptions = {}) {}

  /** Of the text of every module so far. */
  hash(): Promise<string> {
    return sha256(JSON.stringify([...this.#modules.values()].map(({ text }) => text)));
  }

  /** Runs a module, once, after those that it imports. In a cycle, the one that came first runs last. */
  async load(path: string): Promise<UserModule> {
    const identity = reading(path, () => Deno.realPathSync(path));
    const text = await decodeText(readInput(path), path);
    const known = this.#modules.get(identity);
    if (known !== undefined) return known;
    const module: UserModule = { text, exports: Object.defineProperty({}, "__esModule", { value: true }) };
    this.#modules.set(identity, module);
    if (path.endsWith(".json")) module.exports.default = withLineOfError(path, () => JSON.parse(text));
    else await this.#run(path, identity, module);
    return module;
  }

  async #run(path: string, identity: string, { text, exports }: UserModule): Promise<void> {
    const options = { disableESTransforms: true };
    const source = text.replace(/^#!.*/, "");
    let { code } = withLineOfError(path, () => transform(source, { ...options, transforms: ["typescript"] }));
    await lexerIsReady;
    const [imports] = withLineOfError(path, () => parse(code));
    const placeOf = (offset: number): string => placesIn(path, code)(offset).replace(/:\d+$/, "");
    const imported = new Map<string, Exports>();
    for (const { d: kind, n: specifier, ss: start } of imports) {
      if (kind === STATIC) imported.set(specifier!, await this.#import(specifier!, path, placeOf(start)));
      else if (kind !== META && this.options.isHashed) {
        throw new InputError(
          printable(`${placeOf(start)}: a recipe's imports must be static, as its hash covers them`),
        );
      }
    }
    for (const { d: kind, s, e, ss } of imports.toReversed()) {
      if (kind === META) code = `${code.slice(0, s)}__meta${code.slice(e)}`;
      else if (kind !== STATIC) code = `${code.slice(0, ss)}__import${code.slice(ss + "import".length)}`;
    }
    const body = withLineOfError(path, () => transform(code, { ...options, transforms: ["imports"] })).code;
    const wrapped = `(async (exports, require, __meta, __import) => {${body}\n})\n//# sourceURL=${sourceUrlFor(path)}`;
    const run = withLineOfError(path, () => (0, eval)(wrapped));
    const meta = { url: pathToFileURL(identity).href, filename: identity, dirname: dirname(identity), main: false };
    const importLater = (specifier: string): Promise<Exports> => this.#import(specifier, path, path);
    await run(exports, (specifier: string) => imported.get(specifier), meta, importLater);
  }

  async #import(specifier: string, from: string, place: string): Promise<Exports> {
    const isFile = /^\.{0,2}\//.test(specifier);
    const path = isAbsolute(specifier) ? specifier : join(dirname(from), specifier);
    const isOwn = specifier === OWN_NAME ||
      (isFile && pathToFileURL(resolve(path)).href === new URL("../../mod.ts", import.meta.url).href);
    if (isOwn) return { ...await host.current!.toolkit(), __esModule: true };
    try {
      if (isFile) reading(path, () => Deno.statSync(path));
      else if (specifier.startsWith("node:")) return { ...await import(specifier), __esModule: true };
      else throw new Error(`Cannot import "${specifier}": only files, node: modules and "${OWN_NAME}" can be imported`);
    } catch (error) {
      throw new InputError(printable(`${place}: ${(error as Error).message}`));
    }
    return (await this.load(path)).exports;
  }
}
