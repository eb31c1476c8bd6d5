/**
 * Comparisons, which write SCC, a mask or EXEC.
 *
 * @module
 */

import { EXEC_LO, SCC } from "../../isa/registers.ts";
import type { Value } from "../ir/graph.ts";
import type { Handlers, Operation } from "../operands.ts";
import { FLOATS } from "./define.ts";

// deno-fmt-ignore
const FLOAT_PREDICATES: Readonly<Record<string, string>> = {
  lt: "olt", eq: "oeq", le: "ole", gt: "ogt", lg: "one", ge: "oge", o: "ord",
  nlt: "uge", neq: "une", nle: "ugt", ngt: "ule", nlg: "ueq", nge: "ult", u: "uno",
};

const CLASS_BITS = 0x3ff;

export function addComparisons(handlers: Handlers): void {
  const add = (name: string, test: (operation: Operation) => Value): void => {
    handlers.set(`s_cmp_${name}`, (operation) => operation.context.write(SCC, test(operation)));
    handlers.set(`v_cmp_${name}`, (operation) => operation.write(test(operation)));
    handlers.set(`v_cmpx_${name}`, (operation) => {
      operation.context.write(EXEC_LO, operation.b.ballot(test(operation), operation.mask));
    });
  };
  const addPlain = (name: string, predicate: string, type: string): void =>
    add(name, (operation) => operation.b.compare(predicate, operation.source(0, type), operation.source(1, type)));

  for (const size of [16, 32, 64]) {
    for (const [sign, prefix] of [["i", "s"], ["u", "u"]]) {
      const predicates = { eq: "eq", ne: "ne", lg: "ne" };
      for (const [name, predicate] of Object.entries(predicates)) {
        addPlain(`${name}_${sign}${size}`, predicate, `i${size}`);
      }
      for (const name of ["lt", "le", "gt", "ge"]) addPlain(`${name}_${sign}${size}`, prefix + name, `i${size}`);
    }
  }
  for (const [suffix, type] of Object.entries(FLOATS)) {
    for (const [name, predicate] of Object.entries(FLOAT_PREDICATES)) addPlain(`${name}_${suffix}`, predicate, type);
    add(`class_${suffix}`, (operation) => {
      const { b } = operation, classes = b.resize(operation.source(1, type === "half" ? "i16" : "i32"), "i32");
      return b.call("amdgcn.class", "i1", [operation.source(0, type), b.and(classes, CLASS_BITS)]);
    });
  }
}
