import type { Place } from '../../python/unit';
import type { SaveCase } from './cause';

/** The argument that the user's own statement hands to the saver. */
export function savedArgument({ statement, save }: SaveCase): Place | undefined {
  const node = statement?.node
    .descendants()
    .find(
      (each) =>
        each.text === save.valueText &&
        /^(argument_list|keyword_argument)$/.test(each.parent!.type) &&
        each.role !== 'name',
    );
  return statement && node && { unit: statement.unit, node };
}
