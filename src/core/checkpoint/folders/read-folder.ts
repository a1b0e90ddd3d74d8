import type { Damage } from '../../damage';
import type { DiskEntry } from '../../disk';
import { UserError } from '../../errors';
import { combined, type Contents } from '../contents';
import { versionText } from '../facts/writers';
import { isMeantAsCheckpoint } from '../formats/archive';
import { joinPath, type Reading } from '../read';
import { formatBytes, type FolderFacts, type TokenizerFacts } from '../summary';
import { isRecord, jsonValue } from '../values/json';
import { attributeChild, dictValue, joined, leafValue, sectionOf, type Value } from '../values/value';
import { readDistributed } from './distributed';
import { Folder } from './folder';
import { readShards } from './shards';
import { checkTokenizer, TOKENIZER_CONFIGS } from './tokenizer';
import { isUnpackedTorch, readUnpackedTorch } from './unpacked-torch';

const DEEPEST = 8;
const MOST_ENTRIES = 10_000;
const LARGEST_SHOWN_JSON = 1024 * 1024;
const LARGEST_INDEX = 100 * 1024 * 1024;
const SKIPPED = new Set(['.git', '__pycache__', '.cache']);
const PART_OF_ANOTHER = /\.distcp$|_\d+\.npy(\.z)?$/;
// In the order in which transformers looks for them.
const WEIGHTS = [
  'model.safetensors',
  'model.safetensors.index.json',
  'pytorch_model.bin',
  'pytorch_model.bin.index.json',
];

const FORMAT_NAMES: Record<FolderFacts['kind'], string> = {
  huggingface: 'Hugging Face folder',
  distributed: 'torch distributed',
  trainer: 'Trainer folder',
  mlflow: 'MLflow folder',
  'unpacked-torch': 'unpacked torch zip',
  plain: 'folder',
};

/** Every checkpoint in a folder and below it, and the size of all its files. */
export async function readFolder(
  reading: Reading,
  path: string,
): Promise<{ contents: Contents; size: number }> {
  const survey = new Survey();
  const { kind, root } = await survey.visit(new Folder(reading, path, ''), 0);
  const { parts, tokenizers, checkpoints } = survey;
  const contents: Contents = {
    format: FORMAT_NAMES[kind],
    root,
    ...combined(parts),
    code: parts.flatMap((part) => part.code ?? []),
    writers: [...survey.writers, ...parts.flatMap((part) => part.writers ?? [])],
    folder: { kind, checkpoints: checkpoints.sort((a, b) => rank(a.path) - rank(b.path) || b.size - a.size) },
    tokenizer: tokenizers.find((facts) => facts.missing.length > 0) ?? tokenizers[0],
    foreign: parts.find((part) => part.damage)?.foreign,
  };
  contents.damage ??= survey.damage;
  if (!contents.damage && parts.length + tokenizers.length === 0) {
    contents.foreign = { kind: 'folder', what: 'a folder with no checkpoint in it' };
    contents.damage = { kind: 'corrupt', offset: 0, reason: 'the folder holds no checkpoint' };
  }
  return { contents, size: survey.size };
}

/** Weights before what a trainer saves beside them, and the nearer before the deeper. */
function rank(path: string): number {
  const isSideFile = /(^|\/)(optimizer|scheduler|scaler|rng_state\w*|training_args)\.\w+$/.test(path);
  return (isSideFile ? 100 : 0) + path.split('/').length;
}

class Survey {
  readonly parts: Contents[] = [];
  readonly checkpoints: FolderFacts['checkpoints'] = [];
  readonly tokenizers: TokenizerFacts[] = [];
  readonly writers: string[] = [];
  size = 0;
  damage: Damage | null = null;
  private entryCount = 0;

  async visit(folder: Folder, depth: number): Promise<{ kind: FolderFacts['kind']; root: Value }> {
    const entries = (await folder.list()).filter((entry) => !SKIPPED.has(entry.name));
    const sizes = new Map(
      entries.filter((entry) => entry.kind === 'file').map((entry) => [entry.name, entry.size]),
    );
    const ownSize = [...sizes.values()].reduce((sum, size) => sum + size, 0);
    this.size += ownSize;
    if (isUnpackedTorch(entries)) {
      const contents = await readUnpackedTorch(folder, entries);
      const stored = entries.some((entry) => entry.name === 'data' && entry.kind === 'folder')
        ? await folder.below('data').list()
        : [];
      const storedSize = stored.reduce((sum, entry) => sum + entry.size, 0);
      this.size += storedSize;
      return {
        kind: 'unpacked-torch',
        root: this.add(contents, folder.relative || '.', ownSize + storedSize),
      };
    }

    const values = new Map<string, Value>();
    const taken = new Set<string>();
    for (const name of sizes.keys()) {
      const shards = name.endsWith('.index.json')
        ? await readShards(folder, await folder.json(name, LARGEST_INDEX))
        : undefined;
      if (!shards) continue;
      for (const file of [name, ...shards.files]) taken.add(file);
      values.set(
        name,
        this.add(
          shards.contents,
          folder.member(name),
          shards.files.reduce((sum, file) => sum + (sizes.get(file) ?? 0), 0),
        ),
      );
    }
    const metadata = sizes.has('.metadata') ? await folder.readFile('.metadata') : undefined;
    const distributed = metadata && (await readDistributed(folder, metadata));
    if (distributed) {
      taken.add('.metadata');
      this.add(distributed, folder.relative || '.', ownSize);
    }
    for (const entry of entries) {
      const isPart =
        PART_OF_ANOTHER.test(entry.name) && folder.reading.isOpen(joinPath(folder.path, entry.name));
      if (taken.has(entry.name) || isPart) continue;
      if (++this.entryCount > MOST_ENTRIES || (entry.kind === 'folder' && depth === DEEPEST)) {
        const reason = `the folder has more than ${MOST_ENTRIES} entries or ${DEEPEST} levels; open a part of it`;
        this.damage ??= { kind: 'limit', offset: 0, member: folder.member(entry.name), reason };
        continue;
      }
      values.set(entry.name, await this.entryValue(folder, entry, depth));
    }
    await this.noteConfigs(folder, sizes);

    const kind = distributed ? 'distributed' : kindOf(entries);
    const weights =
      kind === 'huggingface' ? WEIGHTS.find((name) => values.get(name)?.kind === 'dict') : undefined;
    const main = distributed?.root ?? values.get(weights ?? '');
    values.delete(weights ?? '');
    const files = dictValue('folder', [...values]);
    return { kind, root: main ? withFiles(main, files) : files };
  }

  private add(contents: Contents, path: string, size: number): Value {
    this.parts.push(contents);
    if (!contents.foreign) this.checkpoints.push({ path, size, format: contents.format });
    return contents.root;
  }

  private async entryValue(folder: Folder, { name, kind, size }: DiskEntry, depth: number): Promise<Value> {
    try {
      if (kind === 'folder') return (await this.visit(folder.below(name), depth + 1)).root;
      const contents = await folder.readFile(name);
      if (contents && (!contents.foreign || isMeantAsCheckpoint(name, contents.foreign)))
        return this.add(contents, folder.member(name), size);
      await folder.reading.release(joinPath(folder.path, name));
      const json = name.endsWith('.json') ? await folder.json(name, LARGEST_SHOWN_JSON) : undefined;
      return json === undefined ? leafValue('bytes', 'file', formatBytes(size)) : jsonValue(json);
    } catch (error) {
      // One entry that can't be opened should not hide the others.
      if (!(error instanceof UserError)) throw error;
      this.damage ??= {
        kind: 'corrupt',
        offset: 0,
        member: folder.member(name),
        reason: `it can't be opened (${error.message})`,
      };
      return leafValue('none', kind, "can't be opened");
    }
  }

  private async noteConfigs(folder: Folder, sizes: Map<string, number>): Promise<void> {
    if (TOKENIZER_CONFIGS.some((name) => sizes.has(name))) {
      const tokenizer = await checkTokenizer(folder.reading.disk, folder.path, folder.relative);
      if (tokenizer) this.tokenizers.push(tokenizer);
    }
    const config = sizes.has('config.json')
      ? await folder.json('config.json', LARGEST_SHOWN_JSON)
      : undefined;
    if (isRecord(config)) this.writers.push(...versionText('transformers', config.transformers_version));
    const model = sizes.has('MLmodel') ? await folder.text('MLmodel', LARGEST_SHOWN_JSON) : '';
    for (const [, library, version] of model.matchAll(/^ *(\w{1,30})_version: *'?([^\s']+)/gm))
      this.writers.push(...versionText(library!, version));
  }
}

function kindOf(entries: readonly DiskEntry[]): FolderFacts['kind'] {
  const has = (pattern: RegExp) => entries.some((entry) => pattern.test(entry.name));
  if (has(/^MLmodel$/)) return 'mlflow';
  if (has(/^(trainer_state\.json|training_args\.bin|checkpoint-\d+)$/)) return 'trainer';
  return entries.some(({ name }) => WEIGHTS.includes(name) || TOKENIZER_CONFIGS.includes(name))
    ? 'huggingface'
    : 'plain';
}

/** A folder that is one model shows as its weights, with its other files last. */
function withFiles(main: Value, files: Value): Value {
  if (files.count === 0) return main;
  return {
    kind: main.kind,
    type: main.type,
    preview: () => main.preview(),
    ...joined(main, sectionOf([attributeChild('files', files)])),
  };
}
