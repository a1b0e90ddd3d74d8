// libbzip2 as WebAssembly. Its package's own loader is not used: that fails in a path with a space, and sets
// globals and process-wide error handlers.
import wasm from 'bzip2-wasm/bzip2-1.0.8/bzip2.wasm?url&inline';

interface Libbzip2 {
  memory: { buffer: ArrayBuffer; grow(pages: number): number };
  emscripten_stack_init(): void;
  __wasm_call_ctors(): void;
  malloc(bytes: number): number;
  BZ2_bzBuffToBuffCompress(...toAndFromAndSettings: number[]): number;
}

declare const WebAssembly: {
  instantiate(bytes: Uint8Array, imports: object): Promise<{ instance: { exports: Libbzip2 } }>;
};

/** The most that a packer takes at a time: one block at the highest level. */
export const BZ2_BLOCK = 900_000;
const LEVEL = 9;
const ROOM = 2 * BZ2_BLOCK;
const PAGE = 65_536;

/** Gives a function that makes one whole bz2 stream of a block. */
export async function bzip2Packer(): Promise<(block: Uint8Array) => Uint8Array> {
  const heap = () => new Uint8Array(library.memory.buffer);
  // The library prints and exits only when one of its own assertions fails.
  const fail = () => {
    throw new Error('bzip2 failed an internal check.');
  };
  const { instance } = await WebAssembly.instantiate(Buffer.from(wasm.slice(wasm.indexOf(',')), 'base64'), {
    env: {
      exit: fail,
      emscripten_memcpy_big: (to: number, from: number, length: number) =>
        void heap().copyWithin(to, from, from + length),
      emscripten_resize_heap: (size: number) => library.memory.grow(Math.ceil((size - heap().length) / PAGE)),
    },
    wasi_snapshot_preview1: { fd_close: fail, fd_seek: fail, fd_write: fail },
  });
  const library: Libbzip2 = instance.exports;
  library.emscripten_stack_init();
  library.__wasm_call_ctors();
  const [input, output, length] = [library.malloc(BZ2_BLOCK), library.malloc(ROOM), library.malloc(4)];

  return (block) => {
    heap().set(block, input);
    new DataView(library.memory.buffer).setUint32(length, ROOM, true);
    const status = library.BZ2_bzBuffToBuffCompress(output, length, input, block.length, LEVEL, 0, 0);
    if (status !== 0) throw new Error(`bzip2 failed with status ${status}.`);
    return heap().slice(output, output + new DataView(library.memory.buffer).getUint32(length, true));
  };
}
