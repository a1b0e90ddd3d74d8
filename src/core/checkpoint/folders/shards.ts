import type { Damage } from '../../damage';
import { combined, type Contents } from '../contents';
import { isRecord } from '../values/json';
import { childrenOf, dictValue, type Value } from '../values/value';
import type { Folder } from './folder';

/** The shards that an index's `weight_map` names, as one state dict. `files` are those it used. */
export async function readShards(
  folder: Folder,
  index: unknown,
): Promise<{ contents: Contents; files: string[] } | undefined> {
  if (!isRecord(index) || !isRecord(index.weight_map)) return undefined;
  const homes = Object.entries(index.weight_map).map(([key, file]) => [key, String(file)] as const);
  const files = [...new Set(homes.map(([, file]) => file))];
  const parts: Contents[] = [];
  const values = new Map<string, Value>();
  let damage: Damage | null = null;
  for (const file of files) {
    const part = await folder.readFile(file);
    damage ??= part
      ? part.damage
      : {
          kind: 'cut',
          offset: 0,
          member: folder.member(file),
          reason: 'a shard that the index names is missing',
        };
    if (!part) continue;
    parts.push(part);
    for (const child of childrenOf(part.root)) if (child.via === 'key') values.set(child.label, child.value);
  }
  const [key, file] = homes.find(([name]) => !values.has(name)) ?? [];
  if (file !== undefined)
    damage ??= {
      kind: 'corrupt',
      offset: 0,
      member: folder.member(file),
      reason: `the shard lacks ${key}, which the index puts in it`,
    };
  const format = `sharded ${parts.find((part) => !part.foreign)?.format ?? 'model'}`;
  const foreign = parts.find((part) => part.damage === damage)?.foreign;
  return {
    contents: { format, root: dictValue('dict', [...values]), ...combined(parts), damage, foreign },
    files,
  };
}
