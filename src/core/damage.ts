/** Where reading had to stop, and why. */
export interface Damage {
  /** `cut`: the file ends early. `corrupt`: its bytes make no sense. `limit`: it is beyond a stated limit. */
  kind: 'cut' | 'corrupt' | 'limit';
  /** From the start of `member` if there is one, else of the file. In a compressed file, of its content. */
  offset: number;
  /** The archive member, or the file of a folder, that holds the damage. */
  member?: string;
  /** A clause in lower case: "the pickle ends inside BINUNICODE". */
  reason: string;
}

/** Thrown where reading can't go on, and caught where what was read so far is put together. */
export class DamageError extends Error {
  override readonly name = 'DamageError';
  readonly damage: Damage;

  constructor(kind: Damage['kind'], offset: number, reason: string, member?: string) {
    super(reason);
    this.damage = member === undefined ? { kind, offset, reason } : { kind, offset, member, reason };
  }
}

/** Any other error is thrown on: a disk that fails is not a damaged file. */
export function damageOf(error: unknown): Damage {
  if (error instanceof DamageError) return error.damage;
  throw error;
}
