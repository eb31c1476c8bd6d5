/**
 * Writes the declarations of the public API, which the npm package ships in place of its source.
 *
 * @module
 */

import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import ts from "typescript";

/** Writes `FOLDER/mod.d.ts` and what it imports. `deno check` answers for the source, so nothing is checked here. */
export function writeDeclarations(root: string, folder: string): void {
  const program = ts.createProgram([`${root}mod.ts`], {
    declaration: true,
    emitDeclarationOnly: true,
    noCheck: true,
    // `tsc` does not know Deno's types, so what has one in its signature is marked @internal.
    stripInternal: true,
    strict: true,
    allowImportingTsExtensions: true,
    target: ts.ScriptTarget.ESNext,
    module: ts.ModuleKind.Preserve,
    types: [],
    // The types of recipes are inferred from their schema. It is the one library that the declarations import.
    paths: { zod: [dirname(fileURLToPath(import.meta.resolve("zod")))] },
    rootDir: root,
    outDir: folder,
  });
  const emitted = new Map<string, string>();
  const { diagnostics } = program.emit(undefined, (path, text) => emitted.set(path, text));
  if (diagnostics.length > 0) throw new Error(ts.formatDiagnostics(diagnostics, ts.createCompilerHost({})));

  rmSync(folder, { recursive: true, force: true });
  const needed = new Set([`${folder}/mod.d.ts`]);
  for (const path of needed) {
    const text = emitted.get(path)!;
    for (const { fileName } of ts.preProcessFile(text).importedFiles) {
      if (fileName.startsWith(".")) needed.add(join(dirname(path), fileName.replace(/\.ts$/, ".d.ts")));
    }
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text.replace(/("\.\.?\/[\w./]+)\.ts"/g, '$1.js"'));
  }
}
