// The parts that codecs.ts uses of two packages that ship no types.
declare module 'lz4js' {
  const lz4: {
    /** One whole frame. */
    compress(input: Uint8Array): Uint8Array;
    /** Gives the new end of `output`. */
    decompressBlock(input: Uint8Array, output: Uint8Array, start: number, length: number, at: number): number;
  };
  export default lz4;
}

declare module 'unbzip2-stream/lib/bzip2.js' {
  type Bits = (count: number | null) => number;
  const bzip2: {
    /** Gives the block size in units of 100,000 bytes. */
    header(bits: Bits): number;
    /** One block. Gives the running checksum, or null at the stream's end. */
    decompress(
      bits: Bits,
      put: (byte: number) => void,
      work: Int32Array,
      size: number,
      crc: number,
    ): number | null;
  };
  export default bzip2;
}
