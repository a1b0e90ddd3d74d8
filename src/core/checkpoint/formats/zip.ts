import { within, type Contents, type Input } from '../contents';
import { readArchiveMembers } from './archive';
import { Slice } from '../bytes/sources';
import { readTorchZip } from './torch-zip';
import { readZipDirectory } from './zip-directory';

const MOST_ARCHIVES = 1_000_000;

/** A torch archive, an npz, archives end to end, or a zip that someone made of checkpoints. */
export async function readZip(input: Input): Promise<Contents> {
  const directory = await readZipDirectory(input.source);
  if (directory.start > 0) return readEndToEnd(input, directory.start);
  const members = directory.members.filter((member) => !member.name.endsWith('/'));
  const pickle = members.find((member) => /^([^/]*\/)?data\.pkl$/i.test(member.name));
  const isTorch =
    pickle &&
    (directory.damage || members.some((member) => /(^|\/)(version|data\/[^/]+)$/.test(member.name)));
  const contents = isTorch
    ? await readTorchZip(input, members, pickle)
    : await readArchiveMembers(
        input,
        members.map((member) => ({ name: member.name, source: member })),
        'zip',
        !directory.damage,
      );
  return { ...contents, damage: within(input.member, directory.damage) ?? contents.damage };
}

/** As in a `.distcp` file. Each directory tells where its archive starts, so they are found from the last back. */
async function readEndToEnd(input: Input, lastStart: number): Promise<Contents> {
  const starts = [input.source.size, lastStart];
  while (starts.at(-1)! > 0 && starts.length < MOST_ARCHIVES) {
    starts.push((await readZipDirectory(new Slice(input.source, 0, starts.at(-1)!))).start);
  }
  starts.reverse();
  const members = starts.slice(1).map((end, i) => ({
    name: `at byte ${starts[i]}`,
    source: new Slice(input.source, starts[i]!, end - starts[i]!),
  }));
  return readArchiveMembers(input, members, 'zip archives end to end', true);
}
