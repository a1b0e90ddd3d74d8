import { contextBridge, ipcRenderer, webUtils } from 'electron';
import { NATIVE_KEY, type NativeAbilities } from '../contract/native';
import { CHANNELS } from '../contract/native-channels';

const abilities: NativeAbilities = {
  chooseCheckpoints: () => ipcRenderer.invoke(CHANNELS.chooseCheckpoints),
  pathOfFile: (file) => webUtils.getPathForFile(file),
  notify: (title, body) => void ipcRenderer.invoke(CHANNELS.notify, { title, body }),
};

contextBridge.exposeInMainWorld(NATIVE_KEY, abilities);
