import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { onTestFinished, type TestContext } from 'vitest';
import { MODEL, MODEL_FILES } from '../../src/search/program/model-download.ts';
import { MODEL_FOLDER } from './model-folder.ts';

export const WITH_MODEL = `[search]\nmodel_dir = ${JSON.stringify(MODEL_FOLDER)}`;

/** Skips the test without the model, except in CI, where it must be there. */
export function needsModel({ skip }: TestContext): void {
  if (existsSync(join(MODEL_FOLDER, MODEL_FILES.weights))) return;
  const reason = 'the embedding model is missing: `npm run fetch-model` gets it';
  if (process.env.CI) throw new Error(reason);
  skip(reason);
}

/** Serves the model on loopback, by way of a redirect as the hub does. */
export async function startHub() {
  const hub = { url: '', served: [] as string[], fault: undefined as 'refuses' | 'hangs up' | undefined };
  const server = createServer(({ url = '' }, response) => {
    const [, wanted] = url.split(`/${MODEL}/resolve/main/`);
    if (hub.fault === 'refuses') return void response.writeHead(503).end();
    if (wanted) return void response.writeHead(302, { location: `/files/${wanted}` }).end();
    const name = url.replace('/files/', '');
    const bytes = readFileSync(join(MODEL_FOLDER, name));
    hub.served.push(name);
    response.writeHead(200, { 'content-length': bytes.length });
    if (hub.fault && name === MODEL_FILES.weights) response.write(bytes.subarray(0, 1000), () => response.destroy());
    else response.end(bytes);
  }).listen(0, '127.0.0.1');
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, 'listening');
  hub.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return hub;
}

export function vectorsIn(home: string): string[] {
  const folder = join(home, 'search', 'vectors');
  const names = existsSync(folder) ? readdirSync(folder, { recursive: true, encoding: 'utf8' }) : [];
  return names.filter((name) => /\/\w{30}$/.test(name)).map((name) => join(folder, name));
}
