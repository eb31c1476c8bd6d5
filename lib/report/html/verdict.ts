/**
 * The top of a report's page: whether the tree is fit to deploy, and what its rewrite costs.
 *
 * @module
 */

import { counted } from "../../support/text.ts";
import { costRows, describeKernelCost, lostOccupancy, type TotalCost } from "../cost.ts";
import {
  describeObstacle,
  describeObstaclePlace,
  type Fitness,
  fitnessCaveat,
  fitnessGrounds,
  fitnessHeadline,
  type Obstacle,
  RUNTIME_ADVICE,
} from "../fitness.ts";
import { type Content, type Markup, markup } from "./markup.ts";

/** A longer list starts folded. */
const MOST_UNFOLDED = 5;
const MOST_KERNELS = 200;

export function verdictSection(fitness: Fitness, isDryRun: boolean): Markup {
  const { status, obstacles } = fitness;
  const caveat = fitnessCaveat(fitness);
  return markup`<section class="verdict ${status}"><h1>${fitnessHeadline(fitness, isDryRun)}</h1>
${status === "fit" ? markup`<p>${fitnessGrounds(fitness)}.</p>` : obstacles.map(obstacleFold)}
${caveat && markup`<p class="aside">${caveat}</p>`}
${isDryRun && markup`<p>This was a dry run: nothing was written.</p>`}</section>`;
}

export function adviceSection(): Markup {
  return markup`<p class="advice">${RUNTIME_ADVICE.join(" ")}</p>`;
}

export function costSection(cost: TotalCost): Content {
  if (cost.objects === 0) return undefined;
  const slowed = lostOccupancy(cost);
  const others = cost.kernels.filter((kernel) => !slowed.includes(kernel));
  const folds = ([[slowed, "lost occupancy"], [others, "with more registers, and the same occupancy"]] as const)
    .filter(([kernels]) => kernels.length > 0)
    .map(([kernels, words]) =>
      fold(
        `${counted(kernels.length, "kernel")} ${words}`,
        kernels.slice(0, MOST_KERNELS).map(describeKernelCost),
        kernels.length,
        kernels === slowed,
      )
    );
  return markup`<h2>Cost, over ${counted(cost.objects, "changed object")}</h2>
<table>${costRows(cost).map(([heading, figure]) => markup`<tr><th>${heading}</th><td>${figure}</td></tr>`)}</table>
<p class="aside">Each instruction counts once, however often it runs.</p>${folds}`;
}

function obstacleFold(obstacle: Obstacle): Markup {
  const { places, count } = obstacle;
  if (places.length === 0) return markup`<p><b>${describeObstacle(obstacle)}</b></p>`;
  return fold(describeObstacle(obstacle), places.map(describeObstaclePlace), count, count <= MOST_UNFOLDED);
}

function fold(title: string, lines: readonly string[], count: number, isOpen: boolean): Markup {
  const rest = count > lines.length && markup`<li class="aside">The report has ${count - lines.length} more.</li>`;
  return markup`<details${isOpen && markup` open`}><summary><b>${title}</b></summary>
<ul>${lines.map((line) => markup`<li>${line}</li>`)}${rest}</ul></details>`;
}
