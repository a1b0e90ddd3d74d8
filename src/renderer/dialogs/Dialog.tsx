import { X } from 'lucide-react';
import { useLayoutEffect, useRef, type ReactNode } from 'react';
import { IconButton } from '../parts/controls';
import { showDialog } from '../state/overlays';

/** The browser's own modal dialog, which holds the focus, closes on Escape and gives the focus back. */
export function Dialog({ title, bare, children }: { title: string; bare?: boolean; children: ReactNode }) {
  const element = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const dialog = element.current;
    dialog?.showModal();
    (dialog?.querySelector<HTMLElement>('input:invalid') ?? dialog?.querySelector('input'))?.focus();
    return () => dialog?.close();
  }, []);
  return (
    <dialog
      ref={element}
      aria-label={title}
      onCancel={() => showDialog(null)}
      onMouseDown={(event) => event.target === event.currentTarget && showDialog(null)}
    >
      {!bare && (
        <header>
          <h2>{title}</h2>
          <IconButton icon={X} label="Close" onClick={() => showDialog(null)} />
        </header>
      )}
      {children}
    </dialog>
  );
}
