export interface DecodeLimits {
  /** Values in one stream. */
  nodes: number;
  /** References from one value to another, with their bookkeeping. */
  edges: number;
  /** Values waiting on the stack at once. This bounds both the depth and the longest tuple. */
  stack: number;
  /** Bytes in one line of protocol 0, or in one integer. */
  line: number;
}

export const DECODE_LIMITS: DecodeLimits = {
  nodes: 200_000_000,
  edges: 500_000_000,
  stack: 20_000_000,
  line: 2 ** 30,
};

/** Text and bytes longer than this stay in the file, and only their first `PREVIEW_BYTES` are kept. */
export const BULK_BYTES = 4096;
export const PREVIEW_BYTES = 512;
