/**
 * Reads the tests in a file for piglit's `cl-program-tester`: a `[config]` section, and a `[test]` for each launch.
 *
 * @module
 */

export interface PiglitArgument {
  readonly index: number;
  readonly isBuffer: boolean;
  /** OpenCL's name for a scalar type. */
  readonly type: string;
  /** The elements of one vector, and how many vectors there are. */
  readonly width: number;
  readonly length: number;
  /** They repeat to fill it. Empty if any will do. */
  readonly values: readonly string[];
  readonly tolerance: number;
  readonly isToleranceInUlps: boolean;
}

export interface PiglitRun {
  readonly name: string;
  readonly kernel: string;
  readonly globalSize: readonly number[];
  readonly localSize: readonly number[] | undefined;
  readonly inputs: readonly PiglitArgument[];
  readonly outputs: readonly PiglitArgument[];
}

export interface PiglitProgram {
  /** Relative to the test's file. Undefined if that is the source itself. */
  readonly sourceFile: string | undefined;
  readonly buildOptions: readonly string[];
  readonly runs: readonly PiglitRun[];
  /** How many more there are, which need what the emulator has not: images, or a global offset. */
  readonly leftOut: number;
}

type Section = readonly (readonly [key: string, value: string])[];

const ARGUMENT = /^(\d+) (buffer )?([a-z]+)(\d*) ?(?:\[(\d+)\])? ?(?:repeat )?(.*?)(?: tolerance (\S+)( ulp)?)?$/i;

function argumentOf(text: string): PiglitArgument {
  const [, index, buffer, type, width, length, values, tolerance, ulps] = ARGUMENT.exec(text)!;
  return {
    index: Number(index),
    isBuffer: buffer !== undefined,
    type,
    width: Number(width || 1),
    length: Number(length ?? 1),
    values: /^(null|random)$/i.test(values) ? [] : values.split(" "),
    tolerance: Number(tolerance ?? 0),
    isToleranceInUlps: ulps !== undefined,
  };
}

function runOf(section: Section): PiglitRun | undefined {
  const settings = new Map(section), dimensions = Number(settings.get("dimensions") ?? 1);
  const size = (key: string): number[] | undefined =>
    /^\d/.test(settings.get(key) ?? "") ? settings.get(key)!.split(" ").slice(0, dimensions).map(Number) : undefined;
  const [inputs, outputs] = ["arg_in", "arg_out"].map((kind) =>
    section.filter(([key]) => key === kind).map(([, text]) => text)
  );
  if (size("global_offset")?.some(Boolean) || [...inputs, ...outputs].some((text) => / (image|sampler) /.test(text))) {
    return undefined;
  }
  return {
    name: settings.get("name")!,
    kernel: settings.get("kernel_name")!,
    globalSize: size("global_size") ?? [1],
    localSize: size("local_size"),
    inputs: inputs.map(argumentOf),
    outputs: outputs.map(argumentOf),
  };
}

export function parsePiglit(file: string): PiglitProgram {
  const text = (/\/\*!([^]*?)!\*\//.exec(file)?.[1] ?? file).replace(/#.*/g, "").replace(/\\[ \t]*\n/g, " ");
  const [config = [], ...tests] = text.split(/^\s*\[(?:config|test)\]/m).slice(1).map((section): Section =>
    Array.from(section.matchAll(/^\s*(\w+)\s*:(.*)/gm), ([, key, value]) => [key, value.trim().replace(/\s+/g, " ")])
  );
  const settings = new Map(config), runs = tests.flatMap((test) => runOf([...config, ...test]) ?? []);
  return {
    sourceFile: settings.get("program_source_file"),
    buildOptions: [
      ...settings.get("clc_version_min") === "20" ? ["-cl-std=CL2.0"] : [],
      ...settings.get("build_options")?.split(" ") ?? [],
    ],
    runs,
    leftOut: tests.length - runs.length,
  };
}
