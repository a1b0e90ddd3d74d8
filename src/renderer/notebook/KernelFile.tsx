import { useState } from 'react';
import { Button } from '../parts/controls';
import { ask } from '../state/engine';
import { orToast } from '../state/overlays';

/** Opens a file that lies beside a kernel on another machine. */
export function KernelFile({ notebookId }: { notebookId: string }) {
  const [path, setPath] = useState('');
  return (
    <section aria-label="Files on the kernel's machine">
      <h2>Files on the kernel's machine</h2>
      <form
        className="row"
        onSubmit={(event) => {
          event.preventDefault();
          void orToast(ask('openOnKernel', { notebookId, path }));
        }}
      >
        <input
          required
          className="grow"
          aria-label="Path on the kernel's machine"
          placeholder="checkpoints/last.pt"
          spellCheck={false}
          value={path}
          onChange={(event) => setPath(event.target.value)}
        />
        <Button type="submit">Open</Button>
      </form>
    </section>
  );
}
