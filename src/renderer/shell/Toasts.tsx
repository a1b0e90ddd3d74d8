import { X } from 'lucide-react';
import { Button, IconButton } from '../parts/controls';
import { Notice } from '../parts/messages';
import { dismissToast, useOverlays } from '../state/overlays';

export function Toasts() {
  const toasts = useOverlays((state) => state.toasts);
  return (
    <div className="toasts" aria-live="polite">
      {toasts.map((toast) => (
        <Notice key={toast.text} tone={toast.tone === 'error' ? 'bad' : 'info'} text={toast.text}>
          {toast.action && <Button onClick={toast.action.run}>{toast.action.label}</Button>}
          <IconButton icon={X} label="Dismiss" onClick={() => dismissToast(toast)} />
        </Notice>
      ))}
    </div>
  );
}
