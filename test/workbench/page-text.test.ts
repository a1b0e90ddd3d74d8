import { expect, test } from 'vitest';
import { settledOutput } from '../../src/renderer/parts/text';
import { splitFrames } from '../../src/renderer/problem/frames';

test("tells the user's frames from a library's, in IPython's form and in Python's", () => {
  const frames = splitFrames(String.raw`PicklingError      Traceback (most recent call last)
Cell In[7], line 2
----> 2 save(model)

File ~/venv/lib/python3.12/site-packages/torch/serialization.py:944, in save(obj, f)
--> 944 _save(obj)

PicklingError: no

During handling of the above exception, another exception occurred:

Traceback (most recent call last):
  File "/work/helpers.py", line 3, in save
    dump(x)
  File "C:\Python312\Lib\pickle.py", line 5, in dump
TypeError: no`);
  expect(frames.map(({ code, library }) => [code, library])).toEqual([
    ['----> 2 save(model)', false],
    ['--> 944 _save(obj)', true],
    ['    dump(x)', false],
    ['', true],
  ]);
});

test('a progress bar shows its last state, and an escape is spelled out', () => {
  expect(settledOutput('start\r\n\r10%\r100%\n\u001b[2J\n')).toBe('start\n100%\n\\u001b[2J');
});
