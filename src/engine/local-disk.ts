import { open, readdir, stat } from 'node:fs/promises';
import { basename, join } from 'node:path';
import type { ByteSource, Disk, DiskEntry } from '../core/disk';
import { messageOf, UsageError, UserError } from '../core/errors';

// Node refuses a single read of 2 GiB.
const LONGEST_READ = 2 ** 30;
const NOTHING_THERE = new Set(['ENOENT', 'ENOTDIR', 'ELOOP', 'ENAMETOOLONG']);

/** This machine's files. */
export const localDisk: Disk = {
  async stat(path) {
    try {
      const found = await stat(path);
      return { name: basename(path), kind: found.isDirectory() ? 'folder' : 'file', size: found.size };
    } catch (error) {
      if (NOTHING_THERE.has(codeOf(error))) return undefined;
      throw explained(error, path);
    }
  },

  async list(folder) {
    const names = await readdir(folder).catch((error: unknown) => {
      throw explained(error, folder);
    });
    // One entry that can't be looked at should not hide the others.
    const entries = await Promise.all(
      names.toSorted().map((name) => localDisk.stat(join(folder, name)).catch(() => undefined)),
    );
    return entries.filter((entry): entry is DiskEntry => entry !== undefined);
  },

  async open(path) {
    try {
      return await openFile(path);
    } catch (error) {
      throw explained(error, path);
    }
  },
};

async function openFile(path: string): Promise<ByteSource> {
  // Asked first, because opening a pipe waits for its writer.
  const found = await stat(path);
  if (!found.isFile())
    throw new UserError(`${path} is not a regular file; save its content to one and open that.`);
  const file = await open(path, 'r');
  const available = (offset: number, length: number) => Math.max(0, Math.min(length, found.size - offset));
  async function readInto(offset: number, buffer: Uint8Array): Promise<Uint8Array> {
    const length = available(offset, buffer.length);
    for (let filled = 0; filled < length;) {
      const wanted = Math.min(length - filled, LONGEST_READ);
      const { bytesRead } = await file
        .read(buffer, filled, wanted, offset + filled)
        .catch((error: unknown) => {
          throw explained(error, path);
        });
      if (bytesRead === 0) throw new UserError(`${path} shrank while it was open; open it again.`);
      filled += bytesRead;
    }
    return buffer.subarray(0, length);
  }
  return {
    size: found.size,
    read: (offset, length) => readInto(offset, new Uint8Array(available(offset, length))),
    readInto,
    close: () => file.close(),
  };
}

function codeOf(error: unknown): string {
  return (error as NodeJS.ErrnoException).code ?? '';
}

function explained(error: unknown, path: string): UserError {
  if (error instanceof UserError) return error;
  const code = codeOf(error);
  if (NOTHING_THERE.has(code)) return new UsageError(`There is nothing at ${path}; check the path.`);
  if (code === 'EACCES' || code === 'EPERM') {
    return new UserError(`You aren't allowed to read ${path}; check its permissions.`);
  }
  return new UserError(`${path} can't be read (${messageOf(error)}); check the disk that it is on.`);
}
