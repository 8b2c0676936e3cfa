import { join } from 'node:path';
import { beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { requireInstalled } from '../../src/core/optional-packages.ts';
import { resolveModel } from '../../src/models/resolve.ts';
import { bash } from '../support/replies.ts';
import { scratch, writeFiles } from '../support/scratch.ts';
import { configWith, converse } from './conversation.ts';

const BEDROCK = 'bedrock/global.anthropic.claude-sonnet-5-6';
const VERTEX = 'vertex/claude-sonnet-5-6';
const AWS = {
  AWS_ACCESS_KEY_ID: 'AKIAMADEUPMADEUP',
  AWS_SECRET_ACCESS_KEY: 'made-up-secret-key',
  AWS_SESSION_TOKEN: 'made-up-session',
};
const PROJECT = { ANTHROPIC_VERTEX_PROJECT_ID: 'my-project' };

let folder: string;

/** The SDKs may look for credentials only in an empty folder: not in the real environment, and not at a metadata address. */
beforeEach(() => {
  folder = scratch();
  for (const name of Object.keys(process.env)) if (/^(AWS|GOOGLE|GCLOUD|GCE)_/.test(name)) vi.stubEnv(name, undefined);
  const closed = {
    HOME: folder,
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_CONFIG_FILE: join(folder, 'config'),
    AWS_SHARED_CREDENTIALS_FILE: join(folder, 'credentials'),
    METADATA_SERVER_DETECTION: 'none',
    GOOGLE_APPLICATION_CREDENTIALS: join(folder, 'missing.json'),
  };
  for (const [name, value] of Object.entries(closed)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
});

describe.each([
  [BEDROCK, AWS, AWS.AWS_ACCESS_KEY_ID, '/model/global.anthropic.claude-sonnet-5-6/'],
  [BEDROCK, { AWS_BEARER_TOKEN_BEDROCK: 'made-up-token' }, 'made-up-token', '/model/global.'],
  [
    VERTEX,
    { ...PROJECT, CLOUD_ML_REGION: 'eu', VERTEX_ACCESS_TOKEN: 'made-up-token' },
    'made-up-token',
    '/projects/my-project/locations/eu/',
  ],
])('%s with %j', (model, env, apiKey, path) => {
  test('signs in, and makes the round trip with thinking, calls and a price', async () => {
    const { turn, server } = await converse([{ thinking: 'Hm.', calls: [bash('a')] }], { env: () => env, apiKey });
    expect((await turn(model)).commands).toEqual(['{"command":"a"}']);
    const { body, usage } = await turn(model);
    expect([JSON.stringify(body), server.requests[0]?.url]).toEqual([
      expect.stringContaining('"signature"'),
      expect.stringContaining(path),
    ]);
    expect(usage.costUsd).toBeGreaterThan(0);
  });

  test('tells an overflow, a wrong sign-in and a busy stream apart', async () => {
    const failure = async (...setUp: Parameters<typeof converse>) =>
      (await converse(setUp[0], { env: () => env, ...setUp[1] })).turn(model).catch((error: unknown) => error);
    expect(await failure([], { contextWindow: 50 })).toMatchObject({ code: 'ContextWindowExceeded' });
    expect(await failure([], { apiKey: 'another' })).toMatchObject({ code: 'AuthenticationFailed' });
    expect(await failure([{ text: 'Half', fault: 'error-event' }])).toMatchObject({ throttled: true });
  });
});

test("Bedrock takes an AWS profile's credentials", async () => {
  writeFiles(folder, {
    credentials: '[default]\naws_access_key_id = AKIAOFPROFILE\naws_secret_access_key = made-up\n',
  });
  const { turn } = await converse([], { apiKey: 'AKIAOFPROFILE' });
  expect((await turn(BEDROCK)).reply.stop).toBe('complete');
});

test.each([
  [BEDROCK, 'AWS_PROFILE'],
  [VERTEX, 'gcloud auth'],
])('%s with no credentials is not tried again, and says how to sign in', async (model, words) => {
  const { turn, server } = await converse([], { env: () => PROJECT, retries: 3 });
  await expect(turn(model)).rejects.toMatchObject({
    code: 'AuthenticationFailed',
    hint: expect.stringContaining(words),
  });
  expect(server.requests).toEqual([]);
});

test.each([
  [BEDROCK, AWS],
  [VERTEX, { VERTEX_ACCESS_TOKEN: 'made-up-token', GOOGLE_APPLICATION_CREDENTIALS: '/made/up.json' }],
])('choosing %s later takes its credentials from tools', async (name, credentials) => {
  const config = configWith({ ...PROJECT, ...credentials });
  expect(config.toolEnv).toEqual({ ...PROJECT, ...credentials });
  await resolveModel(name, config, '/');
  expect(config.toolEnv).toEqual(PROJECT);
});

test("tools lose AWS's credentials only in a session on Bedrock, and no error quotes them", async () => {
  expect([configWith(AWS).toolEnv, configWith(AWS, { model: BEDROCK }).toolEnv]).toEqual([AWS, {}]);
  const body = { message: `Not signed: ${AWS.AWS_SESSION_TOKEN}` };
  const { turn } = await converse([{ http: { status: 403, body } }], { env: () => AWS });
  await expect(turn(BEDROCK)).rejects.toThrow('Not signed: [redacted key]');
});

test.each([
  ['bedrock/global.anthropic.claude-haiku-4-5-20251001-v1:0', 'bedrock-runtime.eu-west-1.amazonaws.com', 1],
  ['bedrock/eu.anthropic.claude-haiku-4-5-20251001-v1:0', 'bedrock-runtime.eu-west-1.amazonaws.com', 1.1],
  ['vertex/claude-haiku-4-5@20251001', 'aiplatform.googleapis.com', 1],
])('%s is a known model at %s', async (name, host, input) => {
  const model = await resolveModel(name, configWith({ ...PROJECT, AWS_REGION: 'eu-west-1' }), '/');
  expect(model).toMatchObject({
    contextWindow: 200_000,
    pricing: { input },
    provider: { baseUrl: `https://${host}/v1` },
  });
});

test('a missing project, a bad region and a missing SDK are named before any request', async () => {
  await expect(resolveModel(VERTEX, configWith({}), '/')).rejects.toThrow('needs a project');
  await expect(resolveModel(BEDROCK, configWith({ AWS_REGION: 'lab/x' }), '/')).rejects.toThrow(
    'not the name of a region',
  );
  expect(() => requireInstalled(['@anthropic-ai/vertex-sdk', 'not-installed'], 'Missing.')).toThrow(
    expect.objectContaining({ hint: expect.stringMatching(/npm install .* @anthropic-ai\/vertex-sdk@\d/) }),
  );
});
