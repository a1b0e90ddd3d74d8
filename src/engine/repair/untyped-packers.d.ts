declare module 'bzip2-wasm' {
  export default class BZip2 {
    init(): Promise<void>;
    /** `blockSize` is in units of 100,000 bytes; `room` bounds the output. */
    compress(bytes: Uint8Array, blockSize: number, room: number): Uint8Array;
  }
}
