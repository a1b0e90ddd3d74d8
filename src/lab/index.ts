import { INotebookTracker, type Context, type NotebookPanel } from '@jupyterlab/notebook';
import { OpenNotebook } from './open-notebook';

export default {
  id: 'picklemend:plugin',
  description: 'Diagnoses a failed save or load under its cell, and mends it.',
  autoStart: true,
  requires: [INotebookTracker],
  activate(_app: unknown, tracker: INotebookTracker): void {
    const notebooks = new WeakMap<Context, OpenNotebook>();
    const follow = (panel: NotebookPanel) => {
      const notebook = notebooks.get(panel.context) ?? new OpenNotebook(panel.context);
      notebooks.set(panel.context, notebook);
      notebook.addView(panel);
    };
    tracker.forEach(follow);
    tracker.widgetAdded.connect((_tracker, panel) => follow(panel));
  },
};
