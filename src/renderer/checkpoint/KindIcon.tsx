import {
  Binary,
  Braces,
  Brackets,
  CircleSlash,
  Component,
  Grid3x3,
  Hash,
  SquareFunction,
  ToggleLeft,
  Type,
  type LucideIcon,
} from 'lucide-react';
import type { ValueKind } from '../../core/checkpoint/tree/rows';

const ICONS: Record<ValueKind, LucideIcon> = {
  none: CircleSlash,
  bool: ToggleLeft,
  number: Hash,
  text: Type,
  bytes: Binary,
  list: Brackets,
  dict: Braces,
  object: Component,
  global: SquareFunction,
  tensor: Grid3x3,
};

export function KindIcon({ kind }: { kind: ValueKind }) {
  const Icon = ICONS[kind];
  return <Icon className={`kind-${kind}`} />;
}
