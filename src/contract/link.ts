import { createBirpc, type BirpcReturn } from 'birpc';
import { messageOf, UserError } from '../core/errors';
import { z } from './zod';

export interface Wire {
  send(text: string): void;
  onText(receive: (text: string) => void): void;
  /** The other end sent what is no message of ours. */
  onGarbage(): void;
}

const envelope = z.discriminatedUnion('t', [
  z.object({ t: z.literal('q'), i: z.string().optional(), m: z.string(), a: z.array(z.unknown()) }),
  z.object({ t: z.literal('s'), i: z.string(), r: z.unknown().optional(), e: z.string().optional() }),
]);

/** One end of the socket. A handler runs only if it is declared and its arguments pass the declared schema. */
export function link<Remote extends object>(
  wire: Wire,
  declared: Record<string, { args: z.ZodType }>,
  handlers: Record<string, (args: never) => unknown>,
): BirpcReturn<Remote> {
  return createBirpc<Remote>(
    {},
    {
      post: (text: string) => wire.send(text),
      on: (receive) =>
        wire.onText((text) => {
          const message = parseMessage(text);
          if (message) receive(message);
          else wire.onGarbage();
        }),
      // A fix may run for as long as the user's cell does.
      timeout: -1,
      // An error crosses as its message alone, so no stack reaches the page.
      serialize: (message: { e?: unknown }) =>
        JSON.stringify(message.e ? { ...message, e: messageOf(message.e) || 'That failed.' } : message),
      resolver: (name) => (args) => {
        if (!Object.hasOwn(declared, name)) throw new UserError(`The workbench has no call named ${name}.`);
        const checked = declared[name]!.args.safeParse(args);
        if (checked.success) return handlers[name]!(checked.data as never);
        const [issue] = checked.error.issues;
        throw new UserError(`${name} was given a wrong ${issue?.path.join('.') || 'argument'}.`);
      },
    },
  );
}

function parseMessage(text: string): object | undefined {
  try {
    const message = envelope.parse(JSON.parse(text));
    return message.t === 's' && message.e ? { ...message, e: new UserError(message.e) } : message;
  } catch {
    return undefined;
  }
}
