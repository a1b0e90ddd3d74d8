import type { BirpcReturn } from 'birpc';
import type { WebSocket } from 'ws';
import { CALLS, type Calls, type Events } from '../../contract/calls';
import { link } from '../../contract/link';
import { EMPTY_STATE, type ProblemRecord, type WorkbenchState } from '../../contract/state';

const POLICY_VIOLATION = 1008;

/** Holds the workbench's state, and tells every open page of each change. */
export class Hub {
  state: WorkbenchState = EMPTY_STATE;
  private readonly pages = new Set<BirpcReturn<Events>>();

  get hasPages(): boolean {
    return this.pages.size > 0;
  }

  accept(socket: WebSocket, calls: Calls): void {
    const page = link<Events>(
      {
        send: (text) => socket.send(text),
        onText: (receive) => socket.on('message', (data) => receive(String(data))),
        onGarbage: () => socket.close(POLICY_VIOLATION, 'That is no message of the workbench.'),
      },
      CALLS,
      calls,
    );
    this.pages.add(page);
    socket.on('error', () => socket.terminate());
    socket.on('close', () => this.pages.delete(page));
  }

  update(change: Partial<WorkbenchState>): void {
    this.state = { ...this.state, ...change };
    this.tell('stateChanged', change);
  }

  updateProblem(record: ProblemRecord): void {
    const problems = this.state.problems.map((other) => (other.id === record.id ? record : other));
    this.state = { ...this.state, problems };
    this.tell('problemChanged', { record });
  }

  tell<Name extends keyof Events>(name: Name, args: Parameters<Events[Name]>[0]): void {
    for (const page of this.pages) void page.$callRaw({ method: name, args: [args], event: true });
  }
}
