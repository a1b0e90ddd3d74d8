import type { Draft } from '../draft';
import type { Scope, Variable } from '../scopes';
import type { Place } from '../unit';

/** How the kernel gets one argument for a hoisted function out of the closure that it replaces. */
export interface Argument {
  origin: 'capture' | 'default' | 'global' | 'state';
  name: string;
  /** The variables that a `state` holds. */
  members: string[];
}

export interface HoistedFunction {
  kind: 'function';
  name: string;
  arguments: Argument[];
  /** Whether a `functools.partial` stands where it was written. */
  wrapped: boolean;
  /** Whether that partial is given the function's `__name__`. */
  named: boolean;
  /** Captured modules, which it now imports itself. */
  imports: string[];
}

export interface HoistedClass {
  kind: 'class';
  name: string;
  /** Where `name` is a function that makes the class: how the kernel finds each argument. */
  factory: string[] | null;
  /** The function that pickle calls to make an instance of a class from a factory. */
  restore?: string;
  /** Captured variables that became attributes, with the attribute's name. */
  stored: Record<string, string>;
  imports: string[];
}

export type Hoisted = HoistedFunction | HoistedClass;

export interface HoistRequest extends Place {
  /** For a class: whether its instances can take what it captures as ordinary attributes. */
  takesAttributes?: boolean;
  /** For a class: whether it, or a base such as tuple, is pickled in a way of its own. */
  hasOwnReduction?: boolean;
  /** For a class: whether what it captures can be the key of a cache. */
  capturesAreHashable?: boolean;
  /** Globals that a function must be given, because it is going to another module. */
  passedGlobals?: string[];
}

/** What the hoists of one fix agree on. */
export interface HoistPlan {
  draft: Draft;
  requests: HoistRequest[];
  valuesAreFinal: boolean;
  /** Local definitions that capture nothing, so that their new global name can replace the variable. */
  moved: Map<Variable, string>;
  /** For each function whose closures share changing variables: the namespace that now holds them. */
  states: Map<Scope, { name: string; members: Variable[] }>;
}
