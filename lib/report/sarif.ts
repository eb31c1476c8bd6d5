/**
 * The findings of `check` as a SARIF 2.1.0 log.
 *
 * @module
 */

import { placeName } from "../container/place.ts";
import type { Rule } from "../isa/rules/types.ts";
import { entryOf } from "../support/cached.ts";
import { demangle } from "../support/demangle.ts";
import { sha256 } from "../support/hash.ts";
import { isInside, relative, resolve } from "../support/system/paths.ts";
import { hex, printableJson } from "../support/text.ts";
import { VERSION } from "../support/version.ts";
import { kindOf } from "./baseline.ts";
import type { CheckEntry, CheckFinding, SourceLocation } from "./hazards.ts";

export type RuleMetadata = Pick<Rule, "name" | "summary" | "source" | "certainty">;

const SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

export class SarifLog {
  readonly #rules: readonly RuleMetadata[];
  /** As JSON. */
  readonly #results: string[] = [];
  readonly #notifications: object[] = [];
  readonly #kinds = new Map<string, { readonly hash: Promise<string>; count: number }>();

  /** Of several rules with one name, the first is described. */
  constructor(rules: readonly RuleMetadata[]) {
    this.#rules = Array.from(Map.groupBy(rules, ({ name }) => name).values(), ([first]) => first);
  }

  async add(entry: CheckEntry): Promise<void> {
    for (const finding of entry.findings) {
      const key = kindOf(entry, finding);
      const kind = entryOf(this.#kinds, key, () => ({ hash: sha256(key), count: 0 }));
      this.#results.push(JSON.stringify({
        ruleId: finding.rule,
        ruleIndex: this.#rules.findIndex(({ name }) => name === finding.rule),
        ...resultOf(entry, finding),
        partialFingerprints: { "hotswapKind/v1": `${await kind.hash}:${++kind.count}` },
      }));
    }
    const notify = (text: string, location: object): void =>
      void this.#notifications.push({ level: "error", message: message(text), locations: [location] });
    if (entry.status === "unopened" || entry.status === "error") {
      notify(`${placeName(entry)} was not checked. ${entry.reason}`, inObject(entry));
    }
    for (const refusal of entry.refusals ?? []) {
      notify(`Code cannot be followed: ${refusal.reason}`, locationOf(entry, refusal));
    }
  }

  /** In pieces, one result to a line. */
  *text(): Generator<string> {
    const run = {
      tool: { driver: { name: "hotswap", version: VERSION, rules: this.#rules.map(descriptorOf) } },
      invocations: [{
        executionSuccessful: this.#notifications.length === 0,
        toolExecutionNotifications: this.#notifications,
      }],
      results: [],
    };
    const end = "]}]}";
    yield printableJson(JSON.stringify({ $schema: SCHEMA, version: "2.1.0", runs: [run] })).slice(0, -end.length);
    for (const [n, result] of this.#results.entries()) yield (n === 0 ? "\n" : ",\n") + printableJson(result);
    yield `\n${end}\n`;
  }
}

function descriptorOf({ name, summary, source, certainty }: RuleMetadata): object {
  return {
    id: name,
    shortDescription: { text: `An instruction ${summary}.` },
    fullDescription: { text: `An instruction ${summary}. Source: ${source}.` },
    defaultConfiguration: { level: certainty === "certain" ? "error" : "warning" },
    properties: { certainty },
  };
}

function resultOf(entry: CheckEntry, finding: CheckFinding): object {
  const { kernel, address, cause, register, path, mend, certainty } = finding;
  const quoted = ({ instruction, address }: SourceLocation): string => `"${instruction}" at ${hex(address)}`;
  const oneLine = (code: string): string => code.replaceAll("\n", "; ");
  const sentences = [
    `In ${demangle(kernel)}, ${quoted(finding)} ${finding.message}.`,
    cause && `It comes after ${quoted(cause)}.`,
    register && `The register is ${register}.`,
    mend && ("before" in mend ? `Put "${oneLine(mend.before)}" before it.` : `Use "${oneLine(mend.replace)}" instead.`),
  ];
  const steps = path.map((step, n) => {
    if (n === path.length - 1) return locationOf(entry, finding);
    return n === 0 && cause ? locationOf(entry, cause) : inObject(entry, step);
  });
  return {
    level: finding.severity,
    message: message(sentences.filter((sentence) => sentence).join(" ")),
    analysisTarget: finding.source && { uri: uriOf(entry.path) },
    locations: [locationOf(entry, finding)],
    relatedLocations: cause && [locationOf(entry, cause)],
    codeFlows: steps.length > 1
      ? [{ threadFlows: [{ locations: steps.map((location) => ({ location })) }] }]
      : undefined,
    properties: { member: entry.member, processor: entry.processor, address, certainty, register },
  };
}

/** In the source if its line is known, and otherwise in the object. */
function locationOf(entry: CheckEntry, { kernel, address, instruction, source }: SourceLocation): object {
  return {
    ...source === undefined ? inObject(entry, address) : {
      physicalLocation: {
        artifactLocation: { uri: uriOf(source.file) },
        region: { startLine: source.line, startColumn: source.column },
      },
    },
    logicalLocations: [{ name: kernel, kind: "function" }],
    message: message(`${hex(address)}: ${instruction}`),
  };
}

function inObject({ path }: CheckEntry, absoluteAddress?: number): object {
  const address = absoluteAddress === undefined ? undefined : { absoluteAddress };
  return { physicalLocation: { artifactLocation: { uri: uriOf(path) }, address } };
}

/** In SARIF's text, brackets make links and braces make placeholders. */
function message(text: string): { text: string } {
  return { text: text.replace(/[\\[\]]/g, "\\$&").replace(/[{}]/g, "$&$&") };
}

/** Relative to the working folder if it is in there, which is how code review tools find a file. */
function uriOf(path: string): string {
  const [here, absolute] = [resolve(), resolve(path)];
  // A path shows the bytes of a name that is not UTF-8 as `\xff`.
  const encoded = (name: string): string =>
    name.toWellFormed().split("/").map(encodeURIComponent).join("/")
      .replace(/%5Cx([89a-f][0-9a-f])/g, (_, byte: string) => `%${byte.toUpperCase()}`);
  return isInside(absolute, here) ? encoded(relative(here, absolute)) : `file://${encoded(absolute)}`;
}
