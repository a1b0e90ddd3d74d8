import { expect, test } from 'vitest';
import { UsageError } from '../../src/core/errors';
import { runtimeFolders } from '../../src/engine/jupyter/discover';
import { parseServerUrl } from '../../src/engine/jupyter/server-url';

const LOCAL = 'http://localhost:8888/';

test.each([
  ['http://localhost:8888', LOCAL, ''],
  ['  localhost:8888/?token=abc\n', LOCAL, 'abc'],
  ['8888', LOCAL, ''],
  ['http://localhost:8888/lab?token=abc#top', LOCAL, 'abc'],
  ['http://localhost:8888/?token=abc :: /home/me/work', LOCAL, 'abc'],
  ['[I 10:00 ServerApp]     http://localhost:8888/tree?token=abc', LOCAL, 'abc'],
  ["'http://localhost:8888/api/kernels?token=abc'", LOCAL, 'abc'],
  ['http://localhost:8888/login?next=%2Flab%3Ftoken%3Dabc', LOCAL, 'abc'],
  ['http://0.0.0.0:8888/lab', 'http://127.0.0.1:8888/', ''],
  ['[::1]:8888/lab', 'http://[::1]:8888/', ''],
  ['gpu-box:8888/team/jupyter', 'http://gpu-box:8888/team/jupyter/', ''],
  ['hub.example.org/user/lab/lab?token=abc', 'https://hub.example.org/user/lab/', 'abc'],
  ['https://example.org/jh/hub/user/a%40b/gpu/tree/x', 'https://example.org/jh/user/a%40b/gpu/', ''],
  ['https://example.org/lab/user/ada/lab/tree/x', 'https://example.org/lab/user/ada/', ''],
])('%s', (text, baseUrl, token) => {
  expect(parseServerUrl(text)).toEqual({ baseUrl, token });
});

test.each([
  ['lab/tree/my%20work/x.ipynb?token=abc', 'my work/x.ipynb'],
  ['lab/workspaces/auto-4/tree/RTC%3Ax.ipynb', 'x.ipynb'],
  ['notebooks/lab/x.ipynb', 'lab/x.ipynb'],
  ['lab/tree/user/ada/notebooks/x.ipynb', 'user/ada/notebooks/x.ipynb'],
])("an open notebook's address, %s, gives its path", (page, notebookPath) => {
  expect(parseServerUrl(LOCAL + page)).toMatchObject({ baseUrl: LOCAL, notebookPath });
});

test('a separate token wins, unless it is blank', () => {
  expect(parseServerUrl(`${LOCAL}?token=old`, ' new ').token).toBe('new');
  expect(parseServerUrl(`${LOCAL}?token=old`, '').token).toBe('old');
});

test.each([
  '',
  'two words',
  'file:///tmp/jpserver-1-open.html',
  'http://localhost:99999',
  '0f3a9c1d0f3a9c1d',
])('refuses "%s"', (text) => expect(() => parseServerUrl(text)).toThrow(UsageError));

test.each([
  ['linux', {}, '/home/a', '/home/a/.local/share/jupyter/runtime'],
  ['linux', { XDG_DATA_HOME: '/data' }, '/home/a', '/data/jupyter/runtime'],
  ['linux', { JUPYTER_DATA_DIR: '/j' }, '/home/a', '/j/runtime'],
  ['darwin', {}, '/Users/a', '/Users/a/Library/Jupyter/runtime'],
  ['darwin', { JUPYTER_RUNTIME_DIR: '/run', JUPYTER_DATA_DIR: '/j' }, '/Users/a', '/run'],
  ['win32', { APPDATA: 'C:\\a\\Roaming' }, 'C:\\a', 'C:\\a\\Roaming\\jupyter\\runtime'],
] as const)('the runtime folder on %s with %o', (platform, env, home, folder) => {
  expect(runtimeFolders(env, platform, home)[0]).toBe(folder);
});
