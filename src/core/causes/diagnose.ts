import type { Project } from '../python/project';
import type { FailureFacts } from './evidence';
import { diagnoseLoad, type LoadingKernel } from './load/diagnose';
import { diagnoseKeyMismatch } from './load/key-mismatch';
import type { Verdict } from './remedy';
import { diagnoseSave } from './save/diagnose';

/** For an error in a live kernel. Empty where it is no save or load failure. */
export async function diagnose(
  facts: FailureFacts,
  project: Project,
  kernel: LoadingKernel,
): Promise<Verdict[]> {
  if (facts.load || facts.endlessGetattr) return diagnoseLoad(facts, project, kernel);
  return facts.stateDicts ? diagnoseKeyMismatch(facts, project) : diagnoseSave(facts, project);
}
