import { Refusal } from '../../python/draft';
import type { Project } from '../../python/project';
import type { FailureFacts } from '../evidence';
import type { Remedy, Verdict } from '../remedy';
import { resumptionNotice } from '../resumption';
import type { Obstacle, Way } from './obstacle';
import { LoadPatch } from './patch';

/** A fix takes one way past every obstacle, so where one has none, no fix is offered. */
export function verdictsFor(
  obstacles: Obstacle[],
  facts: FailureFacts,
  project: Project,
  warning?: string,
): Verdict[] {
  const statement = project.findStatement(facts.statement);
  const refusals = new Map<Obstacle, string>();
  const patched = (ways: Way[]) => {
    const patch = new LoadPatch(project, statement, facts.load?.call ?? null);
    for (const way of ways) way.apply(patch);
    return patch.finish();
  };
  const works = (ways: Way[], obstacle: Obstacle) => {
    try {
      patched(ways);
      return true;
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (!refusals.has(obstacle))
        refusals.set(
          obstacle,
          `${ways.map(({ title }) => title).join('; ')}: not possible, because ${error.message}.`,
        );
      return false;
    }
  };

  const open = obstacles.map((obstacle) => obstacle.ways.filter((way) => works([way], obstacle)));
  const isBlocked = facts.resume === null || open.length === 0 || open.some((ways) => ways.length === 0);
  const best = open.map((ways) => ways[0]!);
  const others = open.flatMap((ways, index) => ways.slice(1).map((way) => best.with(index, way)));
  const fixes = (isBlocked ? [] : [best, ...others])
    .filter((ways) => works(ways, obstacles[0]!))
    .map((ways): Remedy => {
      const costs = [
        ...new Set([warning, ...ways.map(({ cost }) => cost)].filter((cost) => cost !== undefined)),
      ];
      const title = ways
        .map((way, index) => (index === 0 ? way.title : way.title[0]!.toLowerCase() + way.title.slice(1)))
        .join(', and ');
      const consequence = [...costs, 'The file is not changed.', resumptionNotice(facts)].join(' ');
      return {
        id: ways.map(({ id }) => id).join('+'),
        title,
        grade: costs.length > 0 ? 'choice' : 'safe',
        consequence,
        ...patched(ways),
      };
    });

  const path = facts.load?.path && !facts.load.inMemory ? [{ path: [facts.load.path], isFile: true }] : [];
  return obstacles.map((obstacle) => {
    const { cause, subject, title, explanation } = obstacle;
    return {
      cause,
      subject,
      title,
      explanation: [explanation, refusals.get(obstacle)].filter(Boolean).join(' '),
      findings: path,
      fixes,
    };
  });
}
