import type { ServerConnection } from '@jupyterlab/services';
import { z } from 'zod';
import { UserError } from '../core/errors';
import { editCells } from '../core/notebook/edit';
import { readCells } from '../core/notebook/read';
import type { NotebookStore } from './notebook-store';
import { askServer, encodePath } from './server-request';

// Servers before 2.11 give no hash.
const fileVersion = z.object({ hash: z.string().nullish(), last_modified: z.string() });
const textFile = fileVersion.extend({ content: z.string() });

/** How often a notebook that is saved under our hands is read again. */
const ATTEMPTS = 3;

/**
 * A notebook's file on a Jupyter server. It travels as text, since a round trip as a notebook rewrites
 * numbers, key order and line ends.
 */
export function contentsStore(
  settings: ServerConnection.ISettings,
  path: string,
  beforeWrite?: (text: string) => Promise<void>,
): NotebookStore {
  return {
    cells: async () => readCells((await readNotebookText(settings, path)).text, path),

    async apply(edits) {
      for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
        const { text, version } = await readNotebookText(settings, path);
        const content = editCells(text, edits, path);
        if (content === text) return;
        await beforeWrite?.(text);
        // The server ignores If-Match, so this narrows the gap before the write but can't close it.
        if (versionOf(await get(settings, path, 'content=0', fileVersion)) !== version) continue;
        const body = { type: 'file', format: 'text', content };
        await askServer(settings, { path: contentsPath(path), method: 'PUT', body, reply: fileVersion });
        return;
      }
      throw new UserError(`${path} keeps changing on disk; stop what is saving it and try again.`);
    },
  };
}

export async function readNotebookText(
  settings: ServerConnection.ISettings,
  path: string,
): Promise<{ text: string; version: string }> {
  const file = await get(settings, path, 'format=text', textFile);
  return { text: file.content, version: versionOf(file) };
}

function get<Reply>(
  settings: ServerConnection.ISettings,
  path: string,
  query: string,
  reply: z.ZodType<Reply>,
) {
  return askServer(settings, {
    path: `${contentsPath(path)}?type=file&hash=1&${query}`,
    reply,
    whenMissing: `The Jupyter server has no file ${path}; check the path, and save the notebook if it is new.`,
  });
}

function contentsPath(path: string): string {
  return `api/contents/${encodePath(path)}`;
}

function versionOf(file: z.infer<typeof fileVersion>): string {
  return file.hash ?? file.last_modified;
}
