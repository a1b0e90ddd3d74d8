import { CircleAlert } from 'lucide-react';
import { countOf } from '../../core/checkpoint/summary';
import { Keys } from '../parts/controls';
import { KernelDot } from '../parts/status';
import { fileName, hostOf } from '../parts/text';
import { COMMANDS } from '../state/commands';
import { useWorkbench } from '../state/engine';
import { needsAttention } from '../state/records';
import { showTab } from '../state/tabs';

export function StatusBar() {
  const { notebooks, problems } = useWorkbench();
  const standing = problems.filter(needsAttention);
  const [newest] = standing;
  return (
    <footer className="status-bar">
      <title>{newest ? `(${standing.length}) Picklemend` : 'Picklemend'}</title>
      {newest && (
        <button type="button" onClick={() => showTab('problem', newest.id)}>
          <CircleAlert className="bad" />
          {countOf(standing.length, 'problem')}
        </button>
      )}
      <div className="status-kernels">
        {notebooks.map(({ id, path, state, serverUrl }) => (
          <button key={id} type="button" onClick={() => showTab('notebook', id)}>
            <KernelDot state={state} />
            {fileName(path)} · {state} · {hostOf(serverUrl)}
          </button>
        ))}
        {notebooks.length === 0 && <span>No notebook is watched</span>}
      </div>
      <button type="button" onClick={COMMANDS.palette.run}>
        Commands <Keys chord={COMMANDS.palette.keys[0]!} />
      </button>
    </footer>
  );
}
