/**
 * Comparisons, which write SCC, a mask or EXEC.
 *
 * LLVM 22 lowers a ballot of `fcmp one` to `v_cmp_neq`, which is true for NaN, and its optimiser turns several other
 * ordered tests into `one`. So a float is only ever balloted by a test that NaN passes, and no select is made to depend
 * on a float test except through a mask.
 *
 * @module
 */

import { EXEC_LO, SCC } from "../../isa/registers.ts";
import type { Value } from "../ir/graph.ts";
import type { Handlers, Operation } from "../operands.ts";
import { FLOATS } from "./define.ts";

/** Each predicate that NaN passes, with its mnemonic and that of its opposite. */
const UNORDERED = [
  ["uge", "nlt", "lt"],
  ["une", "neq", "eq"],
  ["ugt", "nle", "le"],
  ["ule", "ngt", "gt"],
  ["ueq", "nlg", "lg"],
  ["ult", "nge", "ge"],
  ["uno", "u", "o"],
];

const INTEGER_PREDICATES = { eq: "eq", ne: "ne", lg: "ne", lt: "?lt", le: "?le", gt: "?gt", ge: "?ge" };
const CLASS_BITS = 0x3ff;
const NAN_CLASSES = 3;

/** Gives the lanes of `mask` that pass. */
type Test = (operation: Operation, mask: Value) => Value;

function addVectorForms(handlers: Handlers, name: string, test: Test): void {
  handlers.set(`v_cmp_${name}`, (operation) => operation.write(test(operation, operation.mask)));
  handlers.set(`v_cmpx_${name}`, (operation) => operation.context.write(EXEC_LO, test(operation, operation.mask)));
}

function compare(operation: Operation, predicate: string, type: string): Value {
  return operation.b.compare(predicate, operation.source(0, type), operation.source(1, type));
}

function classTest(type: string): Test {
  return (operation, mask) => {
    const { b } = operation, value = operation.source(0, type);
    const classes = b.and(b.resize(operation.source(1, type === "half" ? "i16" : "i32"), "i32"), CLASS_BITS);
    const among = (chosen: Value): Value => b.ballot(b.call("amdgcn.class", "i1", [value, chosen]), mask);
    return b.and(among(b.or(classes, NAN_CLASSES)), b.not(among(b.and(b.not(classes), NAN_CLASSES))));
  };
}

export function addComparisons(handlers: Handlers): void {
  for (const size of [16, 32, 64]) {
    for (const [sign, prefix] of [["i", "s"], ["u", "u"]]) {
      for (const [name, predicate] of Object.entries(INTEGER_PREDICATES)) {
        const holds = (operation: Operation): Value => compare(operation, predicate.replace("?", prefix), `i${size}`);
        addVectorForms(
          handlers,
          `${name}_${sign}${size}`,
          (operation, mask) => operation.b.ballot(holds(operation), mask),
        );
        handlers.set(`s_cmp_${name}_${sign}${size}`, (operation) => operation.context.write(SCC, holds(operation)));
      }
    }
  }
  for (const [suffix, type] of Object.entries(FLOATS)) {
    for (const [predicate, name, opposite] of UNORDERED) {
      const passes: Test = (operation, mask) => operation.b.ballot(compare(operation, predicate, type), mask);
      const fails: Test = (operation, mask) => operation.b.and(mask, operation.b.not(passes(operation, mask)));
      for (const [each, test] of [[name, passes], [opposite, fails]] as const) {
        addVectorForms(handlers, `${each}_${suffix}`, test);
        handlers.set(`s_cmp_${each}_${suffix}`, (operation) => {
          const { b, context } = operation;
          context.write(SCC, b.compare(test === passes ? "ne" : "eq", passes(operation, context.launched), 0));
        });
      }
    }
    addVectorForms(handlers, `class_${suffix}`, classTest(type));
  }
}
