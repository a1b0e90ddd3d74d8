import { Keys } from '../parts/controls';
import { COMMANDS, MEND_KEYS, SEARCH_KEYS, type Command } from '../state/commands';
import { Dialog } from './Dialog';

export function Shortcuts() {
  const shortcuts: Pick<Command, 'title' | 'keys'>[] = [
    ...Object.values(COMMANDS),
    { title: 'Apply the fix that is shown', keys: [MEND_KEYS] },
    { title: 'Search a checkpoint', keys: [SEARCH_KEYS] },
    { title: 'Move in the tree', keys: ['↑+↓'] },
    { title: 'Collapse or expand in the tree', keys: ['←+→'] },
    { title: "Copy a value's Python path", keys: ['Mod+C'] },
  ];
  return (
    <Dialog title="Keyboard shortcuts">
      <dl className="dialog-body shortcuts">
        {shortcuts.map(
          ({ title, keys }) =>
            keys?.[0] && (
              <div key={title}>
                <dt>{title}</dt>
                <dd>
                  <Keys chord={keys[0]} />
                </dd>
              </div>
            ),
        )}
      </dl>
    </Dialog>
  );
}
