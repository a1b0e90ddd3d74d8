import type { Argument } from '../python/hoist/plan';
import type { Rewrite } from '../python/draft';
import type { Diagnosis, Fix, SourceChange } from './diagnosis';

/** One step that the kernel plugin takes. `culprit` is a position among the save's culprits. */
export type KernelAction =
  | { do: 'define'; target: string; names: string[]; adopt?: string[] }
  | { do: 'refresh'; target: string; before: string }
  | { do: 'add_methods'; target: string; culprit: number; names: string[] }
  | { do: 'register_reducer'; target: string; culprit: number; name: string }
  | {
      do: 'replace_functions';
      target: string;
      culprit: number;
      name: string;
      arguments: Argument[];
      wrapped: boolean;
      named: boolean;
    }
  | {
      do: 'replace_classes';
      target: string;
      culprit: number;
      name: string;
      factory: string[] | null;
      stored: Record<string, string>;
    }
  | { do: 'rebind_stale'; culprit: number }
  | { do: 'replace_views'; culprit: number }
  | { do: 'rename'; culprit: number; name: string }
  | { do: 'wrap'; culprit: number; captured: string };

/** A fix with all that it takes to carry it out. */
export interface Remedy extends Fix {
  actions: KernelAction[];
  /** `statement`: go on from the failing statement. `inserted`: from what the fix put before or around it. `save`: only save again. */
  resume: 'statement' | 'inserted' | 'save';
  /** Definitions in the notebook that the saved file now needs. */
  needsMain: string[];
}

export interface Verdict extends Diagnosis {
  fixes: Remedy[];
}

export function changesOf(rewrites: Rewrite[]): SourceChange[] {
  return rewrites
    .filter(({ unit, after }) => after !== unit.text)
    .map(({ unit, after }) => ({ target: unit.target, label: unit.label, before: unit.text, after }));
}

/** Without what only the mend loop needs. */
export function publicDiagnosis({ fixes, ...diagnosis }: Verdict): Diagnosis {
  return {
    ...diagnosis,
    fixes: fixes.map(({ id, title, grade, consequence, changes }) => ({
      id,
      title,
      grade,
      consequence,
      changes,
    })),
  };
}
