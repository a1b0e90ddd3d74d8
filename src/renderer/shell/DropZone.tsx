import { FileDown } from 'lucide-react';
import { useEffect, useState } from 'react';
import { Placeholder } from '../parts/messages';
import { openCheckpoints } from '../state/actions';
import { native } from '../state/native';
import { showDialog, showToast } from '../state/overlays';

/** Takes files that are dropped anywhere on the window. */
export function DropZone() {
  const [over, setOver] = useState(false);

  useEffect(() => {
    const listening = new AbortController();
    const on = (name: 'dragover' | 'dragleave' | 'drop', react: (event: DragEvent) => void) =>
      window.addEventListener(
        name,
        (event) => {
          if (!event.dataTransfer?.types.includes('Files')) return;
          event.preventDefault();
          react(event);
        },
        { capture: true, signal: listening.signal },
      );
    on('dragover', () => setOver(true));
    on('dragleave', (event) => setOver(event.relatedTarget !== null));
    on('drop', (event) => {
      setOver(false);
      openDropped([...(event.dataTransfer?.files ?? [])]);
    });
    return () => listening.abort();
  }, []);

  if (!over) return null;
  return (
    <div className="drop-zone">
      <Placeholder
        icon={<FileDown />}
        title="Drop to open"
        text="The file is read, and nothing in it is run."
      />
    </div>
  );
}

function openDropped(files: File[]): void {
  const paths = files.map((file) => native?.pathOfFile(file) ?? '').filter(Boolean);
  if (paths.length > 0) return void openCheckpoints(paths);
  showToast({
    tone: 'error',
    text: native
      ? 'That file is not on a disk; save it first, then drop it.'
      : "A browser doesn't tell where a dropped file lies; choose it from the list.",
    action: { label: 'Choose…', run: () => showDialog('picker') },
  });
}
