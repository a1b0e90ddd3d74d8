import { execFile, spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { readdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, onTestFinished, test } from 'vitest';
import { runCli, startCli } from '../support/cli';
import { startTunnel, startUsersServer, type UsersServerOptions } from '../support/users-server';
import { temporaryFolder } from '../workbench/client';
import { eventually, HOLD, SAVE, startNotebook, TRAIN } from './notebooks';

async function startServer(options?: UsersServerOptions) {
  const jupyter = await startUsersServer(options);
  onTestFinished(jupyter.close);
  return jupyter;
}

async function startWatch(args: string[], env: NodeJS.ProcessEnv) {
  const child = await startCli(['watch', ...args], {
    env: { JUPYTER_RUNTIME_DIR: temporaryFolder(), ...env },
  });
  const exited = once(child, 'exit');
  onTestFinished(() => void child.kill());
  const printed = { stdout: '', stderr: '' };
  child.stdout.on('data', (text) => (printed.stdout += text));
  child.stderr.on('data', (text) => (printed.stderr += text));
  return {
    printed,
    lines: () =>
      printed.stdout
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line)),
    stop: async () => (child.kill('SIGINT'), (await exited)[0]),
  };
}

describe('watch', () => {
  test('follows every notebook of a server that it finds, and changes none', async () => {
    const jupyter = await startServer();
    const first = await startNotebook(jupyter, [TRAIN, SAVE]);
    await first.client.runAll();
    const { lines, stop, printed } = await startWatch(['--json'], jupyter.env);
    await eventually(() => expect(lines()).toHaveLength(1));
    await first.client.run('a_typo');
    const second = await startNotebook(jupyter, ['import pickle, threading\npickle.dumps(threading.Lock())']);
    await second.client.runAll();
    await eventually(() => expect(lines()).toHaveLength(2));
    expect(lines()).toMatchObject([
      {
        notebook: first.path,
        place: 'cell 2',
        cause: 'lambda',
        fixes: expect.arrayContaining([expect.objectContaining({ grade: 'safe' })]),
      },
      { notebook: second.path, cause: 'live-resource' },
    ]);
    expect([await stop(), await first.sources()]).toEqual([0, [TRAIN, SAVE]]);
    expect(printed.stdout + printed.stderr).not.toContain(jupyter.server.token);

    const absent = await runCli(['watch', '--notebook', 'absent.ipynb'], { env: jupyter.env });
    expect([absent.status, absent.stderr]).toEqual([2, expect.stringContaining('absent.ipynb')]);
  });

  test('logs in with a password, and applies safe fixes with --fix', async () => {
    const password = 'päss word';
    const hash = `sha256:salt:${createHash('sha256').update(`${password}salt`).digest('hex')}`;
    const jupyter = await startServer({
      args: [`--PasswordIdentityProvider.hashed_password=${hash}`, '--IdentityProvider.token=abc'],
    });
    const notebook = await startNotebook(jupyter, [TRAIN, SAVE]);
    const args = ['--server', jupyter.server.baseUrl, '--notebook', notebook.path];
    const env = { JUPYTER_RUNTIME_DIR: temporaryFolder(), JUPYTER_TOKEN: 'wrong' };
    const refused = await runCli(['watch', ...args], { env });
    expect([refused.status, refused.stderr]).toEqual([1, expect.stringContaining('refused')]);

    const data = temporaryFolder();
    const { lines, printed } = await startWatch([...args, '--fix', '--json'], {
      JUPYTER_TOKEN: password,
      PICKLEMEND_DATA_DIR: data,
    });
    await notebook.client.runAll();
    await eventually(() => expect(lines()).toMatchObject([{ cause: 'lambda' }, { outcome: 'fixed' }]));
    expect((await notebook.sources())[0]).toContain('def scale');
    expect([await notebook.trainings(), (await readdir(join(data, 'backups'))).length]).toEqual([1, 1]);
    expect(printed.stderr).toContain('may be open in an editor');
  });

  test('finishes a fix that a dropped connection cut off', async () => {
    const jupyter = await startServer();
    const tunnel = await startTunnel(jupyter.port);
    onTestFinished(tunnel.close);
    const notebook = await startNotebook(jupyter, [TRAIN, `${SAVE}\n${HOLD}`]);
    await notebook.client.runAll();
    const { lines } = await startWatch(['--server', `127.0.0.1:${tunnel.port}`, '--fix', '--json'], {
      JUPYTER_TOKEN: jupyter.server.token,
    });
    await notebook.held();
    tunnel.cut();
    await notebook.release();
    tunnel.restore();
    await eventually(() =>
      expect(lines()).toMatchObject([{ cause: 'lambda' }, { outcome: 'failed' }, { outcome: 'fixed' }]),
    );
  });

  test.skipIf(spawnSync('openssl', ['version']).status !== 0)(
    'attaches over https, once it trusts the certificate',
    async () => {
      const folder = temporaryFolder();
      const [key, certificate] = [join(folder, 'key.pem'), join(folder, 'certificate.pem')];
      const request = 'req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1';
      await promisify(execFile)('openssl', [...request.split(' '), '-keyout', key, '-out', certificate]);
      const { server, root } = await startServer({ args: [`--certfile=${certificate}`, `--keyfile=${key}`] });
      const args = ['--server', `${server.baseUrl}lab?token=${server.token}`];
      const untrusted = await runCli(['watch', ...args], { env: { JUPYTER_RUNTIME_DIR: folder } });
      expect([untrusted.status, untrusted.stderr]).toEqual([
        1,
        expect.stringContaining('NODE_EXTRA_CA_CERTS'),
      ]);

      // In a process of its own, since Node reads the certificates to trust only as it starts.
      const env = { NODE_EXTRA_CA_CERTS: certificate };
      const body = JSON.stringify({
        path: 'a.ipynb',
        type: 'notebook',
        name: '',
        kernel: { name: 'python3' },
      });
      const start = `fetch(process.argv[1], { method: 'POST', body: process.argv[2] })`;
      await writeFile(join(root, 'a.ipynb'), '{}');
      await promisify(execFile)(
        process.execPath,
        ['-e', start, `${server.baseUrl}api/sessions?token=${server.token}`, body],
        {
          env: { ...process.env, ...env },
        },
      );
      const { printed } = await startWatch(args, env);
      await eventually(() => expect(printed.stderr).toContain('a.ipynb: watching'));
    },
  );

  test('says so where no server runs', async () => {
    const { status, stderr } = await runCli(['watch'], { env: { JUPYTER_RUNTIME_DIR: temporaryFolder() } });
    expect([status, stderr]).toEqual([1, expect.stringContaining('No Jupyter server runs')]);
  });
});

test('lab install replaces an earlier version, and lab uninstall removes it', async () => {
  const data = temporaryFolder();
  const lab = async (action: string, folder = data) =>
    runCli(['lab', action, '--json'], { env: { JUPYTER_DATA_DIR: folder } });
  const { path } = JSON.parse((await lab('install')).stdout);
  expect(path).toBe(join(data, 'labextensions', 'picklemend'));
  await writeFile(join(path, 'old.js'), '');
  await lab('install');
  const { jupyterlab } = JSON.parse(await readFile(join(path, 'package.json'), 'utf8'));
  expect([jupyterlab._build.load, 'old.js'].map((name) => existsSync(join(path, name)))).toEqual([
    true,
    false,
  ]);
  expect(await readdir(data)).toEqual(['labextensions']);

  const blocked = await lab('install', join(path, 'package.json'));
  expect([blocked.status, blocked.stderr]).toEqual([1, expect.stringContaining("can't be put in")]);
  expect(JSON.parse((await lab('uninstall')).stdout).removed).toBe(true);
  expect([JSON.parse((await lab('uninstall')).stdout).removed, existsSync(path)]).toEqual([false, false]);
});
