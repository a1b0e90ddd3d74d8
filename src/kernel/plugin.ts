import { z } from 'zod';
import { UserError } from '../core/errors';
import type { Execution, KernelChannel } from './channel';
import { INSTALL_PLUGIN, PLUGIN } from './plugin-source';

const expressionResult = z.object({ data: z.object({ 'application/json': z.object({ json: z.string() }) }) });
const answer = z.union([z.object({ error: z.string() }), z.object({ result: z.unknown() })]);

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
  resume(awaits: boolean, onText?: (text: string) => void): Promise<Execution> {
    return this.channel.execute({ code: `${awaits ? 'await ' : ''}${PLUGIN}.session.resume()` }, { onText });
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
