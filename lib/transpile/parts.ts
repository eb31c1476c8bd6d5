/**
 * Splits a raised module into parts that LLVM can lower side by side. The split depends on the module alone, so the
 * output does not depend on the number of jobs.
 *
 * A module's data is private to it, and there must be one copy. So the kernels that refer to any global stay in one
 * part with all the globals.
 *
 * @module
 */

/** LLVM's tools take about as long to start as to lower this much IR. */
const PART_BYTES = 32 << 10;
/** Names and strings are escaped, so nothing from the source can start a line. */
const KERNEL = /^define [^@\n]*\bamdgpu_kernel [^\n]*\{\n[^]*?\n\}$/gm;
const COMMON_LINE = /^(target |declare |attributes |!).*/gm;
const GLOBAL = /@(?!llvm\.)("[^"]*"|[\w.$-]+)/g;

export interface Part {
  readonly kernels: readonly string[];
  readonly ir: string;
  /** A part for each of its kernels, to find the one that LLVM fails on. */
  singly(): Part[];
}

interface Definition {
  readonly name: string;
  readonly text: string;
}

/** `names` are those of the module's kernels, in order. The first part has the globals. */
export function splitModule(ir: string, names: readonly string[]): Part[] {
  const definitions = Array.from(ir.matchAll(KERNEL), ([text], n) => ({ name: names[n], text }));
  const rest = ir.replace(KERNEL, "");
  const common = rest.match(COMMON_LINE)!.join("\n"), namedInRest = new Set(rest.match(GLOBAL));
  const isTied = ({ text }: Definition): boolean => {
    const [own, ...used] = text.match(GLOBAL)!;
    return used.length > 0 || namedInRest.has(own);
  };
  const groups = [definitions.filter(isTied)];
  let size = groups[0].reduce((sum, { text }) => sum + text.length, 0);
  for (const definition of definitions.filter((each) => !isTied(each))) {
    if (size > 0 && size + definition.text.length > PART_BYTES) {
      groups.push([]);
      size = 0;
    }
    groups.at(-1)!.push(definition);
    size += definition.text.length;
  }
  return groups.map((group, n) => partOf(n === 0 ? rest : common, group));
}

function partOf(surroundings: string, definitions: readonly Definition[]): Part {
  return {
    kernels: definitions.map(({ name }) => name),
    ir: [surroundings, ...definitions.map(({ text }) => text), ""].join("\n"),
    singly: () => definitions.map((definition) => partOf(surroundings, [definition])),
  };
}
