import { appendFileSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { text } from '../../src/core/messages.ts';
import { redactor } from '../../src/core/secrets.ts';
import { rolloutFile } from '../../src/rollout/replay.ts';
import { SessionFold } from '../../src/rollout/state.ts';
import { openRollout, recordsIn } from '../support/rollout.ts';

const prompt = (agent: string, words: string) => ({ type: 'prompt' as const, agent, content: text(words), mail: [] });

test('an append is in the file when it resolves, and a replay gives the live state', async () => {
  const { folder, rollout } = await openRollout(['/a', '/b']);
  const words = Array.from({ length: 50 }, (_, index) => `é${index}.`);
  await Promise.all(
    words.map(async (word, index) => {
      await rollout.append(prompt(index % 2 ? '/b' : '/a', word));
      expect(readFileSync(rolloutFile(folder), 'utf8')).toContain(word);
    }),
  );
  await rollout.append({ type: 'mail', to: '/a', from: 'user', kind: 'message', content: text('unread') });

  const records = await recordsIn(folder);
  expect(records.map(({ seq }) => seq)).toEqual(records.map((_, index) => index + 1));
  const replayed = new SessionFold();
  for (const record of records) replayed.apply(record);
  expect(replayed).toEqual(rollout.state);
  expect(await rollout.transcriptOf('/b')).toMatchObject(
    words.filter((_, index) => index % 2).map((word) => prompt('/b', word)),
  );
});

test('a large record goes to a file named by its hash, and only the owner can read any of it', async () => {
  const { folder, rollout } = await openRollout(['/a']);
  const large = prompt('/a', 'x'.repeat(200_000));
  await rollout.append(large);
  await rollout.append(large);
  const blobs = readdirSync(join(folder, 'blobs'));
  expect(blobs).toEqual([expect.stringMatching(/^[0-9a-f]{64}$/)]);
  expect(statSync(rolloutFile(folder)).size).toBeLessThan(2000);
  expect(await rollout.transcriptOf('/a')).toMatchObject([large, large]);
  const paths = [folder, rolloutFile(folder), join(folder, 'blobs', blobs[0]!)];
  expect(paths.map((path) => statSync(path).mode & 0o777)).toEqual([0o700, 0o600, 0o600]);
});

test('a key is taken out of the file and of what the caller goes on with', async () => {
  const { folder, rollout } = await openRollout(['/a'], { redact: redactor(['sk-0123456789abcdef']) });
  expect(await rollout.append(prompt('/a', 'use sk-0123456789abcdef'))).toEqual(prompt('/a', 'use [redacted key]'));
  expect(readFileSync(rolloutFile(folder), 'utf8')).not.toContain('sk-0');
});

test('after a write fails, nothing more is acknowledged or written', async () => {
  const onFailure = vi.fn();
  const { folder, rollout } = await openRollout(['/a'], { onFailure });
  writeFileSync(join(folder, 'blobs'), 'in the way');
  await expect(rollout.append(prompt('/a', 'x'.repeat(200_000)))).rejects.toMatchObject({ code: 'RolloutUnwritable' });
  await expect(rollout.append(prompt('/a', 'small'))).rejects.toMatchObject({ code: 'RolloutUnwritable' });
  expect(onFailure).toHaveBeenCalled();
  expect(await recordsIn(folder)).toHaveLength(3);
});

test('replay passes over a torn last line, and names damage and a newer format', async () => {
  const { folder } = await openRollout(['/a']);
  const file = rolloutFile(folder);
  appendFileSync(file, '{"seq":4,"ti');
  expect(await recordsIn(folder)).toHaveLength(3);
  appendFileSync(file, '\n');
  expect(await recordsIn(folder)).toHaveLength(3);
  appendFileSync(file, '{');
  await expect(recordsIn(folder)).rejects.toThrow('rollout.jsonl:4: this record is damaged');
  writeFileSync(file, readFileSync(file, 'utf8').replace(/"version":\d+/, '"version":99'));
  await expect(recordsIn(folder)).rejects.toThrow('version 99');
});
