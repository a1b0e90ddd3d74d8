import type { LogCause } from './sighting';

const ALWAYS =
  /Unpickling a python object failed: UnicodeDecodeError|You may be trying to read with python 3 a joblib pickle generated with python 2/;

export const python2: LogCause = ({ message, activity }) => {
  const inLoad = activity === 'load' && /'(?:ascii|utf-?8)' codec can't decode byte/.test(message);
  if (!inLoad && !ALWAYS.test(message)) return undefined;
  return {
    cause: 'python2',
    title: 'The file was written by Python 2',
    explanation:
      "Its strings have no encoding, and they hold bytes that are not text, as numpy arrays and dates do. Pass `encoding='latin1'` to the loader, as in `pickle.load(file, encoding='latin1')`; `torch.load` and `np.load` take it too.",
  };
};
