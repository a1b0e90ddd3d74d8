import { DamageError } from '../../damage';
import type { ByteSource } from '../../disk';
import { concat } from './sources';

const KEPT_BYTES = 256 * 1024 * 1024;
const LIVE_SOURCES = 4;

// Oldest first. Only these hold memory, however many members an archive has.
const live = new Set<StreamedSource>();

/**
 * Random access to bytes that can only be produced in order, as by a decompressor. It keeps the most recent
 * of them, and starts over for a read that lies before those.
 */
export class StreamedSource implements ByteSource {
  private producer: AsyncIterator<Uint8Array> | undefined;
  private chunks: Uint8Array[] = [];
  private keptStart = 0;
  private keptEnd = 0;
  private queue: Promise<unknown> = Promise.resolve();

  constructor(
    public size: number,
    private readonly produce: () => AsyncIterable<Uint8Array>,
    private readonly keep = KEPT_BYTES,
  ) {}

  /** Finds the size by running to the end. If that throws, the size is what came before. */
  async measure(onSize: (size: number) => void): Promise<void> {
    try {
      while (await this.pull(Infinity)) onSize(this.keptEnd);
    } finally {
      this.size = this.keptEnd;
    }
  }

  read(offset: number, length: number): Promise<Uint8Array> {
    live.delete(this);
    live.add(this);
    if (live.size > LIVE_SOURCES) void live.values().next().value?.close();
    return this.inTurn(() => this.readNow(offset, Math.min(offset + length, this.size)));
  }

  close(): Promise<void> {
    live.delete(this);
    return this.inTurn(async () => this.rewind());
  }

  private inTurn<T>(work: () => Promise<T>): Promise<T> {
    const result = this.queue.then(work);
    this.queue = result.catch(() => {});
    return result;
  }

  private async readNow(start: number, end: number): Promise<Uint8Array> {
    if (start >= end) return new Uint8Array(0);
    if (start < this.keptStart) this.rewind();
    try {
      while (this.keptEnd < end) {
        if (!(await this.pull(start)))
          throw new DamageError('cut', this.keptEnd, 'the data is shorter than it claims');
      }
    } catch (error) {
      this.rewind();
      throw error;
    }
    const parts: Uint8Array[] = [];
    let at = this.keptStart;
    for (const chunk of this.chunks) {
      if (at >= end) break;
      if (at + chunk.length > start) parts.push(chunk.subarray(Math.max(0, start - at), end - at));
      at += chunk.length;
    }
    return concat(parts);
  }

  /** Nothing from `needed` on is dropped. */
  private async pull(needed: number): Promise<boolean> {
    this.producer ??= this.produce()[Symbol.asyncIterator]();
    const next = await this.producer.next();
    if (next.done) return false;
    this.chunks.push(next.value);
    this.keptEnd += next.value.length;
    while (this.keptEnd - this.keptStart > this.keep && this.keptStart + this.chunks[0]!.length <= needed) {
      this.keptStart += this.chunks.shift()!.length;
    }
    return true;
  }

  private rewind(): void {
    this.producer = undefined;
    this.chunks = [];
    this.keptStart = this.keptEnd = 0;
  }
}
