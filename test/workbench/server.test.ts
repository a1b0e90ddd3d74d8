import { once } from 'node:events';
import { request } from 'node:http';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { WebSocket } from 'ws';
import { connect, startBareWorkbench } from './client';

async function get(port: number, path: string, headers: Record<string, string> = {}) {
  const [response] = await once(request({ host: '127.0.0.1', port, path, headers }).end(), 'response');
  const body = Buffer.concat(await response.toArray()).toString();
  return { status: response.statusCode, headers: response.headers, body };
}

function handshake(port: number, path: string, headers: Record<string, string> = {}): Promise<string> {
  const socket = new WebSocket(`ws://127.0.0.1:${port}${path}`, { headers });
  return once(socket, 'open').then(
    () => 'open',
    (error) => error.message,
  );
}

describe('the guard', () => {
  test('gives the page and its files to the holder of the token', async () => {
    const { port, token } = await startBareWorkbench();
    const page = await get(port, `/?token=${token}`);
    expect(page.body).toBe(`<script src="/${token}/assets/page.js"></script>`);
    expect(page.headers['content-security-policy']).toContain("default-src 'none'");
    expect(page.headers['referrer-policy']).toBe('no-referrer');
    expect(page.headers['set-cookie']).toBeUndefined();
    expect((await get(port, `/${token}/assets/page.js`)).body).toBe('// the page');
    expect(await handshake(port, `/socket?token=${token}`)).toBe('open');
  });

  test("refuses no token, a wrong one, and another launch's", async () => {
    const { port, token } = await startBareWorkbench();
    const other = await startBareWorkbench();
    for (const query of ['', '?token=', `?token=${token.slice(1)}`, `?token=${other.token}`]) {
      for (const path of ['/', '/assets/page.js']) expect((await get(port, path + query)).status).toBe(403);
      expect(await handshake(port, `/socket${query}`)).toContain('403');
    }
    expect((await get(port, `/${other.token}/assets/page.js`)).status).toBe(403);
  });

  test.each([
    { Host: 'workbench.example' },
    { Host: 'localhost.example:80' },
    { Origin: 'http://workbench.example' },
    { Origin: 'http://127.0.0.1:1' },
    { Origin: 'null' },
  ])('refuses %o even with the token', async (headers) => {
    const { port, token } = await startBareWorkbench();
    expect((await get(port, `/?token=${token}`, headers)).status).toBe(403);
    expect(await handshake(port, `/socket?token=${token}`, headers)).toContain('403');
  });

  test('accepts a tunnel that ends on another port', async () => {
    const { port, token } = await startBareWorkbench();
    const headers = { Host: 'localhost:9000', Origin: 'http://localhost:9000' };
    expect(await handshake(port, `/socket?token=${token}`, headers)).toBe('open');
  });

  test("serves nothing outside the page's folder", async () => {
    const { port, token } = await startBareWorkbench();
    for (const path of ['../beside.txt', '%2e%2e/beside.txt', '..%2fbeside.txt', '%', 'a%00b', 'assets']) {
      expect((await get(port, `/${token}/${path}`)).status, path).toBe(404);
    }
  });
});

describe('the socket', () => {
  test('runs only declared calls with valid arguments', async () => {
    const { engine } = await connect((await startBareWorkbench()).workbench.url);
    await expect(engine.$call('constructor', {})).rejects.toThrow('no call named constructor');
    await expect(engine.rows({ checkpointId: 'a', start: -1, count: 1 })).rejects.toThrow('wrong start');
    await expect(engine.openCheckpoints({ paths: 'a.pt' })).rejects.toThrow('wrong paths');
  });

  test('drops a client that sends garbage, and goes on', async () => {
    const { workbench } = await startBareWorkbench();
    for (const garbage of ['{', 'null', '{"t":"q"}']) {
      const { socket } = await connect(workbench.url);
      socket.send(garbage);
      expect((await once(socket, 'close'))[0]).toBe(1008);
    }
    expect((await (await connect(workbench.url)).engine.state({})).checkpoints).toEqual([]);
  });

  test('says in the tab that a file is missing', async () => {
    const { workbench, folder } = await startBareWorkbench();
    await workbench.openCheckpoints([join(folder, 'gone.pt')]);
    const { checkpoints, recent } = await (await connect(workbench.url)).engine.state({});
    expect(checkpoints[0].failure).toContain('gone.pt');
    expect(recent).toEqual([]);
  });
});

test('a port in use gets one sentence', async () => {
  const { port } = await startBareWorkbench();
  await expect(startBareWorkbench({ port })).rejects.toThrow(`Port ${port} is in use; choose another`);
});
