/** Random access to one file, wherever it lives. */
export interface ByteSource {
  readonly size: number;
  /** Gives fewer bytes than asked only at the end of the file. */
  read(offset: number, length: number): Promise<Uint8Array>;
  /** The same into a caller's buffer, which spares a long pass its allocations. Gives the part that it filled. */
  readInto?(offset: number, buffer: Uint8Array): Promise<Uint8Array>;
  close(): Promise<void>;
}

export interface DiskEntry {
  name: string;
  kind: 'file' | 'folder';
  size: number;
}

/** Read access to the files of this machine or of a kernel's. Paths may use `/` on every system. */
export interface Disk {
  /** Undefined where nothing has that path. */
  stat(path: string): Promise<DiskEntry | undefined>;
  list(folder: string): Promise<DiskEntry[]>;
  open(path: string): Promise<ByteSource>;
}
