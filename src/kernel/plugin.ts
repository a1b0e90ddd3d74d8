import { z } from 'zod';
import { UserError } from '../core/errors';
import type { CellOutput } from '../core/notebook/cells';
import type { Execution, KernelChannel } from './channel';
import { INSTALL_PLUGIN, PLUGIN } from './plugin-source';

const expressionResult = z.object({ data: z.object({ 'application/json': z.object({ json: z.string() }) }) });
const answer = z.union([z.object({ error: z.string() }), z.object({ result: z.unknown() })]);

/** A frame in one of the plugin's files, or the request that calls it. */
const OUR_FRAME = /<picklemend>[\\/]|_picklemend_[\da-f]+\.rpc/;

/** What the plugin itself refused or met, as opposed to a kernel that went away. */
export class PluginError extends UserError {}

/** The Python plugin in one kernel. Its calls are the public methods of `session.py`. */
export class Plugin {
  /** Set on a restart. Finding out by asking would overwrite the record of the cell that just failed. */
  isGone = false;

  constructor(private readonly channel: KernelChannel) {}

  async install(): Promise<void> {
    this.isGone = false;
    await this.channel.execute({ code: INSTALL_PLUGIN, silent: true });
  }

  async call<Result>(method: string, args: object, schema: z.ZodType<Result>): Promise<Result> {
    if (this.isGone) await this.install();
    let reply = await this.ask(method, args);
    if (!reply) {
      await this.install();
      reply = await this.ask(method, args);
    }
    if (!reply)
      throw new UserError(
        "Picklemend's plugin didn't start in this kernel; it needs IPython on Python 3.8 or later.",
      );
    if ('error' in reply) throw new PluginError(reply.error);
    return schema.parse(reply.result);
  }

  /** Runs the rest of the failed cell, with its output. */
  async resume(awaits: boolean, onText?: (text: string) => void): Promise<Execution> {
    const code = `${awaits ? 'await ' : ''}${PLUGIN}.session.resume()`;
    const { reply, outputs } = await this.channel.execute({ code }, { onText });
    return { reply, outputs: outputs.map(withoutOurFrames) };
  }

  private async ask(method: string, args: object): Promise<z.infer<typeof answer> | undefined> {
    const request = JSON.stringify(JSON.stringify([method, args]));
    // Guarded, since an error in an expression would replace the user's own for %debug.
    const user_expressions = { reply: `${PLUGIN} and ${PLUGIN}.call(${request})` };
    const { reply } = await this.channel.execute({ code: '', silent: true, user_expressions });
    const result = expressionResult.safeParse(
      reply.status === 'ok' ? reply.user_expressions.reply : undefined,
    );
    return result.success ? answer.parse(JSON.parse(result.data.data['application/json'].json)) : undefined;
  }
}

/** IPython gives a traceback as one entry for each frame, and the error itself last. */
function withoutOurFrames(output: CellOutput): CellOutput {
  const entries = z.array(z.string()).safeParse(output.traceback).data;
  if (!entries) return output;
  const traceback = entries.filter((entry, at) => at === entries.length - 1 || !OUR_FRAME.test(entry));
  return { ...output, traceback };
}
