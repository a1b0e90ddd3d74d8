import type { LoadCase } from './obstacle';

export type Family = 'torch' | 'torchscript' | 'pickle' | 'joblib' | 'safetensors' | 'numpy';

export const OPENERS: Record<string, string> = {
  gzip: 'gzip',
  bz2: 'bz2',
  xz: 'lzma',
  lzma: 'lzma',
  lz4: 'lz4.frame',
};

export const READS: Record<string, Family[]> = {
  'torch.load': ['torch', 'torchscript'],
  'joblib.load': ['joblib', 'pickle'],
  'numpy.load': ['numpy'],
  'safetensors.load_file': ['safetensors'],
};

export const LOADERS: Record<Family, [module: string, name: string]> = {
  torch: ['torch', 'load'],
  torchscript: ['torch.jit', 'load'],
  pickle: ['pickle', 'load'],
  joblib: ['joblib', 'load'],
  safetensors: ['safetensors.torch', 'load_file'],
  numpy: ['numpy', 'load'],
};

export function familyOf(format: string): Family | undefined {
  if (/torchscript/i.test(format)) return 'torchscript';
  if (/^(unpacked )?torch (zip|legacy|tar)/.test(format)) return 'torch';
  if (/^np[yz]/.test(format)) return 'numpy';
  if (/^(pickle|dill|cloudpickle)/.test(format)) return 'pickle';
  return (['joblib', 'safetensors'] as const).find((family) => format.startsWith(family));
}

/** The family of the loader that must take the failing one's place, if any must. */
export function neededLoader({ file, load, isUnzippedMember }: LoadCase): Family | undefined {
  const family = familyOf(file.format);
  const reads = READS[load.loader] ?? ['pickle'];
  if (isUnzippedMember || file.folder?.kind === 'unpacked-torch') return 'torch';
  // joblib alone writes, and reads, a bare zlib stream.
  if (family === 'pickle' && file.compression?.includes('zlib') && load.loader !== 'joblib.load')
    return 'joblib';
  return family && !reads.includes(family) ? family : undefined;
}
