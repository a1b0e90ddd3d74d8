import { useOverlays } from '../state/overlays';
import { ConnectDialog } from './ConnectDialog';
import { FilePicker } from './FilePicker';
import { Palette } from './Palette';
import { Shortcuts } from './Shortcuts';

const DIALOGS = { connect: ConnectDialog, picker: FilePicker, palette: Palette, shortcuts: Shortcuts };

export function Dialogs() {
  const name = useOverlays((state) => state.dialog);
  const Shown = name && DIALOGS[name];
  return Shown && <Shown />;
}
