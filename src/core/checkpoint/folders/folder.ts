import type { ByteSource, DiskEntry } from '../../disk';
import { utf8 } from '../../pickle/text';
import type { Contents } from '../contents';
import { joinPath, type Reading } from '../read';
import { parseJson } from '../values/json';
import { readWhole } from './tokenizer';

/** The opened folder, or one below it. */
export class Folder {
  constructor(
    readonly reading: Reading,
    readonly path: string,
    /** From the opened folder, with `/`; "" for that one. */
    readonly relative: string,
  ) {}

  member(name: string): string {
    return this.relative === '' ? name : `${this.relative}/${name}`;
  }

  below(name: string): Folder {
    return new Folder(this.reading, joinPath(this.path, name), this.member(name));
  }

  list(): Promise<DiskEntry[]> {
    return this.reading.disk.list(this.path);
  }

  open(name: string): Promise<ByteSource | undefined> {
    return this.reading.openIn(this.path, name);
  }

  read(source: ByteSource, name: string): Promise<Contents> {
    return this.reading.read(source, this.path, this.member(name));
  }

  async readFile(name: string): Promise<Contents | undefined> {
    const source = await this.open(name);
    return source && this.read(source, name);
  }

  async text(name: string, most: number): Promise<string> {
    return utf8((await readWhole(this.reading.disk, joinPath(this.path, name), most)) ?? new Uint8Array(0));
  }

  async json(name: string, most: number): Promise<unknown> {
    return parseJson(await this.text(name, most));
  }
}
