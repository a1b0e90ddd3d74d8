import type { LoadCase, Obstacle } from './obstacle';

export function protocol({ file, kernel }: LoadCase): Obstacle[] {
  if (file.protocol === null || file.protocol <= kernel.highestProtocol) return [];
  const explanation = `This Python reads protocols up to ${kernel.highestProtocol}. Load it with the Python that wrote it, and save it with \`protocol=4\`.`;
  return [
    {
      cause: 'protocol',
      subject: String(file.protocol),
      title: `The file uses pickle protocol ${file.protocol}`,
      explanation,
      ways: [],
    },
  ];
}

/** The last resort: a whole file failed inside a library whose version differs from the one that wrote it. */
export function versionSkew({ file, kernel }: LoadCase): Obstacle[] {
  const minor = (version: string) => version.split('.').slice(0, 2).join('.');
  return file.writers.flatMap((writer): Obstacle[] => {
    const [, library = '', written = ''] = /^(\S+) (\d+\.\d+[\w.]*)$/.exec(writer) ?? [];
    const installed = Object.hasOwn(kernel.versions, library) ? kernel.versions[library]! : undefined;
    if (!installed || minor(installed) === minor(written)) return [];
    const explanation = `This kernel has ${library} ${installed}, whose objects are laid out differently. Load it after \`%pip install ${library}==${written}\`, best in an environment of its own, or fit the model again.`;
    return [
      {
        cause: 'version-skew',
        subject: library,
        title: `The file was written by ${writer}`,
        explanation,
        ways: [],
      },
    ];
  });
}
