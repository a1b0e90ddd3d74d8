import { Refusal } from '../../python/draft';
import { pythonString } from '../../python/syntax';
import { familyOf, LOADERS, neededLoader, OPENERS, type Family } from './loaders';
import { fromFile, type LoadCase, type Obstacle, type Way } from './obstacle';
import type { LoadPatch } from './patch';

export function wrongLoader(found: LoadCase): Obstacle[] {
  const { file, load } = found;
  const needed = neededLoader(found);
  if (file.folder?.kind === 'unpacked-torch') return fromFile(found, 'wrong-loader', [zipAgain(found)]);
  if (file.misplaced !== null || familyOf(file.format) === undefined)
    return fromFile(found, 'wrong-loader', []);
  if (!needed) return wrongCompression(found);
  const name = LOADERS[needed].join('.');
  const isUnrestricted =
    ['pickle', 'joblib', 'torchscript'].includes(needed) || (needed === 'numpy' && file.protocol !== null);
  const way: Way = {
    id: `use-${needed}`,
    title: `Load it with \`${name}\``,
    cost:
      load.restricted && isUnrestricted
        ? `\`${name}\` runs whatever the file names, which the failing call would not.`
        : undefined,
    apply: (patch) => replaceLoader(patch, needed, found),
  };
  const explanation = `\`${load.loader}\` can't read that format, whatever the file is called. \`${name}\` does.`;
  return [
    {
      cause: 'wrong-loader',
      subject: file.format,
      title: `This is a ${file.format} file`,
      explanation,
      ways: [way],
    },
  ];
}

function replaceLoader(patch: LoadPatch, needed: Family, { file, load }: LoadCase): void {
  const [module, name] = LOADERS[needed];
  const opener = file.compression && needed !== 'joblib' ? OPENERS[file.compression] : undefined;
  if (file.compression && needed !== 'joblib' && !opener)
    throw new Refusal(`it must be unpacked from ${file.compression} first`);
  const hasNoPath = load.loader.endsWith('loads') && !patch.opener;
  const takesFile =
    needed !== 'safetensors' && !load.asText && !load.decompressor && !load.loader.endsWith('loads');
  let source = hasNoPath
    ? `${patch.use('io')}.BytesIO(${patch.fileArgument.text})`
    : takesFile
      ? patch.fileArgument.text
      : patch.path;
  if (opener) source = `${patch.use(opener)}.open(${source})`;
  if (needed === 'pickle' && !opener && !patch.opener && !hasNoPath) {
    return patch.replaceCall(
      `${patch.use('pickle')}.loads`,
      `${patch.use('pathlib', 'Path')}(${source}).read_bytes()`,
    );
  }
  patch.replaceCall(
    needed === 'safetensors' ? patch.use(module, name) : `${patch.use(module)}.${name}`,
    source,
  );
  if (needed === 'numpy' && file.protocol !== null) patch.setKeyword('allow_pickle', 'True');
}

function wrongCompression({ file, load }: LoadCase): Obstacle[] {
  const opener = file.compression ? (OPENERS[file.compression] ?? file.compression) : null;
  if (opener === load.decompressor || (load.loader === 'joblib.load' && !load.decompressor)) return [];
  const isPandas = load.loader === 'pandas.read_pickle';
  if (isPandas && /\.(gz|bz2|xz|zst|zip)$/.test(load.path ?? '') === Boolean(opener)) return [];
  const apply = (patch: LoadPatch) => {
    const { unit } = patch.statement;
    if (isPandas)
      return patch.setKeyword('compression', file.compression ? pythonString(file.compression) : 'None');
    if (file.compression && !OPENERS[file.compression])
      throw new Refusal(`it must be unpacked from ${file.compression} first`);
    const open = opener ? `${patch.use(opener)}.open` : 'open';
    if (patch.opener) patch.draft.replace(unit, patch.opener, `${open}(${patch.path}, "rb")`);
    else if (!opener) throw new Refusal("the line that opens the file can't be found");
    else
      patch.draft.replace(
        unit,
        patch.fileArgument,
        `${load.loader.endsWith('loads') ? `${patch.use(opener)}.decompress` : open}(${patch.fileArgument.text})`,
      );
  };
  return [
    {
      cause: 'wrong-loader',
      subject: file.compression ?? load.decompressor!,
      title: file.compression
        ? `The file is compressed with ${file.compression}`
        : 'The file is not compressed',
      explanation: `Whatever it is called, it must be opened with \`${opener ? `${opener}.open` : 'open'}\`.`,
      ways: [{ id: 'decompress', title: `Open it with \`${opener ? `${opener}.open` : 'open'}\``, apply }],
    },
  ];
}

function zipAgain({ isUnzippedMember, load }: LoadCase): Way {
  const apply = (patch: LoadPatch) => {
    const path = patch.use('pathlib', 'Path');
    const zipped = patch.helper(
      'zipped_again',
      (name) => `def ${name}(folder):
    """A torch file is a zip archive, and this one was unpacked."""
    archive = ${patch.use('io')}.BytesIO()
    with ${patch.use('zipfile')}.ZipFile(archive, "w") as members:
        for path in sorted(folder.rglob("*")):
            # Without .format_version, torch reads each offset from the archive and assumes no layout.
            if path.is_file() and path.name != ".format_version":
                members.writestr(f"archive/{path.relative_to(folder).as_posix()}", path.read_bytes())
    archive.seek(0)
    return archive`,
    );
    const source = `${zipped}(${path}(${patch.path})${isUnzippedMember ? '.parent' : ''})`;
    if (load.loader === 'torch.load') patch.draft.replace(patch.statement.unit, patch.fileArgument, source);
    else patch.replaceCall(`${patch.use('torch')}.load`, source);
  };
  return { id: 'zip-again', title: 'Zip the folder again, in memory', apply };
}

/** `pickle.load` was given a path, or `numpy.load` an array of objects. */
export function wrongArgument({ facts, load, file }: LoadCase): Obstacle[] {
  const message = facts.error?.message ?? '';
  if (
    load.loader === 'numpy.load' &&
    load.restricted &&
    familyOf(file.format) === 'numpy' &&
    message.includes('allow_pickle')
  ) {
    const cost = 'Runs whatever the file names, which the failing call would not.';
    const apply = (patch: LoadPatch) => patch.setKeyword('allow_pickle', 'True');
    const explanation =
      'An array of Python objects is stored as a pickle, which `numpy.load` refuses by default.';
    return [
      {
        cause: 'wrong-loader',
        title: 'The array holds Python objects',
        explanation,
        ways: [{ id: 'allow-pickle', title: 'Load it with `allow_pickle=True`', cost, apply }],
      },
    ];
  }
  if (!message.includes("must have 'read'") || familyOf(file.format) !== 'pickle' || file.compression)
    return [];
  const apply = (patch: LoadPatch) =>
    patch.replaceCall(
      `${patch.use('pickle')}.loads`,
      `${patch.use('pathlib', 'Path')}(${patch.path}).read_bytes()`,
    );
  const explanation = `\`${load.loader}\` takes a file that is open, not its name.`;
  return [
    {
      cause: 'wrong-loader',
      title: 'The loader was given a path',
      explanation,
      ways: [{ id: 'read-file', title: 'Read the file first', apply }],
    },
  ];
}
