import { KernelMessage } from '@jupyterlab/services';
import type { CellOutput } from '../core/notebook/cells';

const OUTPUT_TYPES = ['stream', 'display_data', 'execute_result', 'error'];

/** One request's outputs as a front end would be left showing them. */
export class Outputs {
  list: CellOutput[] = [];
  private readonly displayIds = new WeakMap<CellOutput, string | undefined>();
  private clearsOnNext = false;

  add(message: KernelMessage.IIOPubMessage): void {
    const output_type = message.header.msg_type;
    const { transient, ...fields } = message.content as { transient?: { display_id?: string } };
    if (KernelMessage.isClearOutputMsg(message)) {
      this.clearsOnNext = message.content.wait;
      if (!this.clearsOnNext) this.list = [];
    } else if (output_type === 'update_display_data') {
      const shown = this.list.filter((output) => this.displayIds.get(output) === transient?.display_id);
      for (const output of shown) Object.assign(output, fields);
    } else if (OUTPUT_TYPES.includes(output_type)) {
      this.append({ ...fields, output_type }, transient?.display_id);
    }
  }

  private append(output: CellOutput, displayId: string | undefined): void {
    if (this.clearsOnNext) this.list = [];
    this.clearsOnNext = false;
    const last = this.list.at(-1);
    if (output.output_type === 'stream' && last?.output_type === 'stream' && last.name === output.name) {
      last.text = `${String(last.text)}${String(output.text)}`;
    } else {
      this.list.push(output);
      this.displayIds.set(output, displayId);
    }
  }
}
