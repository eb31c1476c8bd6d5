/**
 * What the file format says about processors: their machine numbers, and how their descriptors count registers.
 *
 * @module
 */

// deno-fmt-ignore
const NAMES: Readonly<Record<number, string>> = {
  0x20: "gfx600", 0x21: "gfx601", 0x22: "gfx700", 0x23: "gfx701", 0x24: "gfx702", 0x25: "gfx703", 0x26: "gfx704",
  0x28: "gfx801", 0x29: "gfx802", 0x2a: "gfx803", 0x2b: "gfx810", 0x2c: "gfx900", 0x2d: "gfx902", 0x2e: "gfx904",
  0x2f: "gfx906", 0x30: "gfx908", 0x31: "gfx909", 0x32: "gfx90c", 0x33: "gfx1010", 0x34: "gfx1011", 0x35: "gfx1012",
  0x36: "gfx1030", 0x37: "gfx1031", 0x38: "gfx1032", 0x39: "gfx1033", 0x3a: "gfx602", 0x3b: "gfx705", 0x3c: "gfx805",
  0x3d: "gfx1035", 0x3e: "gfx1034", 0x3f: "gfx90a", 0x40: "gfx940", 0x41: "gfx1100", 0x42: "gfx1013",
  0x43: "gfx1150", 0x44: "gfx1103", 0x45: "gfx1036", 0x46: "gfx1101", 0x47: "gfx1102", 0x48: "gfx1200",
  0x49: "gfx1250", 0x4a: "gfx1151", 0x4b: "gfx941", 0x4c: "gfx942", 0x4e: "gfx1201", 0x4f: "gfx950",
  0x51: "gfx9-generic", 0x52: "gfx10-1-generic", 0x53: "gfx10-3-generic", 0x54: "gfx11-generic", 0x55: "gfx1152",
  0x58: "gfx1153", 0x59: "gfx12-generic", 0x5a: "gfx1251", 0x5b: "gfx12-5-generic",
  0x5f: "gfx9-4-generic", 0xeb: "gfx1250-strict",
};

/** The processor that an ELF header's flags name. One that is newer than this table is `unknown-0x..`. */
export function processorOf(flags: number): string {
  return NAMES[flags & 0xff] ?? `unknown-0x${(flags & 0xff).toString(16)}`;
}

export function machineNumberOf(processor: string): number | undefined {
  const entry = Object.entries(NAMES).find(([, name]) => name === processor);
  return entry && Number(entry[0]);
}

/** Of those that hotswap works on. */
const GENERICS: ReadonlyMap<string, readonly string[]> = new Map([
  ["gfx9-4-generic", ["gfx942", "gfx950"]],
  ["gfx12-generic", ["gfx1200", "gfx1201"]],
  ["gfx12-5-generic", ["gfx1250"]],
]);

export function isGeneric(processor: string): boolean {
  return processor.endsWith("-generic");
}

/** The processors on which code for this one may run: a generic one's members, or else itself. */
export function membersOf(processor: string): readonly string[] {
  return GENERICS.get(processor) ?? [processor];
}

/** By the value of its two bits in the flags. Code for `any` must run with the feature on, and with it off. */
const SETTINGS = ["unsupported", "any", "off", "on"] as const;
export type FeatureSetting = typeof SETTINGS[number];

const XNACK_SHIFT = 8;
const SRAMECC_SHIFT = 10;
const GENERIC_VERSION_SHIFT = 24;

/** What the flags of a version 4 to 6 header say, beside the processor. */
export interface Features {
  readonly xnack: FeatureSetting;
  readonly sramecc: FeatureSetting;
  /** From 1 for a generic processor, and else 0. */
  readonly genericVersion: number;
}

export function featuresOf(flags: number): Features {
  return {
    xnack: SETTINGS[flags >> XNACK_SHIFT & 3],
    sramecc: SETTINGS[flags >> SRAMECC_SHIFT & 3],
    genericVersion: flags >>> GENERIC_VERSION_SHIFT,
  };
}

export function featureFlags({ xnack, sramecc, genericVersion }: Features): number {
  return SETTINGS.indexOf(xnack) << XNACK_SHIFT | SETTINGS.indexOf(sramecc) << SRAMECC_SHIFT |
    genericVersion << GENERIC_VERSION_SHIFT;
}

/** What a compiler gives code for the processor if it is told no more. */
export function defaultFeatures(processor: string): Features {
  return {
    xnack: /^gfx(801|810|9|101|10-1|125|12-5)/.test(processor) ? "any" : "unsupported",
    sramecc: /^gfx(90[68a]|9[45]|9-4|125|12-5)/.test(processor) ? "any" : "unsupported",
    genericVersion: isGeneric(processor) ? 1 : 0,
  };
}

/** The target ID that the flags of a version 4 to 6 header stand for. */
export function targetOf(flags: number): string {
  const { xnack, sramecc } = featuresOf(flags);
  const feature = (name: string, setting: FeatureSetting): string =>
    setting === "on" ? `:${name}+` : setting === "off" ? `:${name}-` : "";
  return `amdgcn-amd-amdhsa--${processorOf(flags)}${feature("sramecc", sramecc)}${feature("xnack", xnack)}`;
}

/** It is the last thing before the features, whatever an earlier part looks like. */
const PROCESSOR_IN_TARGET = /(?<=^|-)gfx[0-9](?![^:]*?-gfx[0-9])[^:]*/;

/** The processor in a target ID, a bundle entry ID or a bare name with features. */
export function processorInTarget(target: string): string | undefined {
  return PROCESSOR_IN_TARGET.exec(target)?.[0];
}

/** `target` with another processor, and all else as it was. */
export function withProcessor(target: string, processor: string): string {
  return target.replace(PROCESSOR_IN_TARGET, () => processor);
}

/** 9 for gfx942, 12 for gfx1250; 0 if the processor is unknown. */
export function generationOf(processor: string): number {
  return Number(/^gfx(1\d|\d)/.exec(processor)?.[1] ?? 0);
}

const GFX125X = /^gfx12-?5/;

/** The wave size of a processor that has only one, whatever a descriptor's bit says. */
export function onlyWaveSize(processor: string): 32 | 64 | undefined {
  const generation = generationOf(processor);
  return GFX125X.test(processor) ? 32 : generation > 0 && generation < 10 ? 64 : undefined;
}

/** Whether VGPRs and AGPRs share one file, which the descriptor divides. */
export function hasUnifiedVgprs(processor: string): boolean {
  return /^gfx(90a|94|95|9-4)/.test(processor);
}

/** The unit in which a descriptor counts VGPRs. */
export function vgprGranule(processor: string, waveSize: 32 | 64): number {
  if (hasUnifiedVgprs(processor)) return 8;
  const wave64Granule = GFX125X.test(processor) ? 8 : 4;
  return waveSize === 32 ? 2 * wave64Granule : wave64Granule;
}

/** The units in which a descriptor counts SGPRs, before GFX10, and says where the AGPRs start. */
export const SGPR_GRANULE = 8;
export const ACCUM_GRANULE = 4;

/** The unit in which the hardware gives out SGPRs; undefined where every wave has them all. */
export function sgprAllocationUnit(processor: string): number | undefined {
  const generation = generationOf(processor);
  return generation === 0 || generation >= 10 ? undefined : generation >= 8 ? 16 : SGPR_GRANULE;
}
