import type { FileFacts } from '../../checkpoint/summarise';
import { formatBytes, formatCount, type Damage, type Foreign } from '../../checkpoint/summary';
import type { Diagnosis } from '../diagnosis';
import { told } from './told';

const ADVICE: Record<Foreign['kind'], string> = {
  'lfs-pointer': 'The repository was cloned without Git LFS. Run `git lfs install` and `git lfs pull` in it.',
  html: 'The download saved a web page in place of the file: a sign-in, a warning, an error or a preview. Download it again from the direct link.',
  text: 'Check that the path names the checkpoint, and that the download did not save an error message in its place.',
  zeros: 'Space was set aside for it, but the download or save never filled it. Get the file again.',
  'other-format': 'Load it with the library that wrote it.',
  folder: 'Check that the save finished, and that this is the folder it wrote to.',
  unknown:
    'Check that the path names the checkpoint. It may also be encrypted, or one part of a split archive.',
  empty: 'A save that failed, or a download that never started, left it so. Save or download it again.',
};

export function notACheckpoint({ foreign, damage }: FileFacts): Diagnosis[] {
  if (!foreign || foreign.kind === 'empty' || damage?.kind !== 'corrupt') return [];
  const real =
    foreign.realSize === undefined ? '' : `It stands for a file of ${formatBytes(foreign.realSize)}. `;
  const title =
    foreign.kind === 'folder'
      ? 'This folder holds no checkpoint'
      : `${damage.member ?? 'This file'} is ${foreign.what}, not a checkpoint`;
  return told('not-a-checkpoint', title, real + ADVICE[foreign.kind], damage.member);
}

export function textMode({ crlf }: FileFacts): Diagnosis[] {
  if (!crlf) return [];
  return told(
    'text-mode',
    "The file's line ends were converted",
    "It was written or copied as text on Windows, or checked out by Git with autocrlf, so each LF became CR LF. Python then looks for modules whose names end in CR. Load `data.replace(b'\\r\\n', b'\\n')`, and mark the file as binary.",
  );
}

export function truncated(file: FileFacts): Diagnosis[] {
  const { damage, foreign, crlf } = file;
  if (!damage || crlf || notACheckpoint(file).length > 0) return [];
  if (foreign?.kind === 'empty' && !file.compression) {
    return told('truncated', `${damage.member ?? 'The file'} is empty`, ADVICE.empty, damage.member);
  }
  const what = `${placeOf(damage, file)}, ${damage.reason}.`;
  if (damage.kind === 'limit') {
    return told(
      'truncated',
      "The file is beyond Picklemend's limits",
      `${what} No ordinary checkpoint comes near that, so don't load it unless you know how it was made.`,
    );
  }
  if (damage.kind === 'corrupt') {
    return told(
      'truncated',
      'The file is damaged',
      `${what} Compare its checksum with the original's, and get a fresh copy.`,
      damage.member,
    );
  }
  return told(
    'truncated',
    'The file is cut short',
    `${what} The save or download stopped early, or the disk was full. The rest can't be made up: get the file again, or use an earlier one.`,
    damage.member,
  );
}

function placeOf({ offset, member }: Damage, { compression }: FileFacts): string {
  return `At byte ${formatCount(offset)}${member ? ` of ${member}` : compression ? ' of its content' : ''}`;
}
