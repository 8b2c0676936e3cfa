import { expect, test } from 'vitest';
import { progressLine } from '../../cli/tui/event-lines.ts';
import { transcriptEntry } from '../../cli/tui/transcript.ts';
import { lengthOfWait } from '../../src/core/clock-time.ts';
import { failure } from '../../src/core/errors.ts';
import type { SessionEvent } from '../../src/index.ts';
import { RecentEvents } from '../../src/session/control/view-update.ts';

const put = Array.from({ length: 40 }, (_, index) => ({ spec: { id: `task-${index}` } }));
const error = failure('ProviderUnavailable', 'It is down. '.repeat(50));

test.each([
  [{ type: 'plan.changed', plan: '/', put, removed: ['api', 'docs'] }, 'api, docs are removed'],
  [{ type: 'task.retried', task: '/api', cause: 'escalate', model: 'lab/big' }, 'starts again on lab/big'],
  [{ type: 'task.retried', task: '/api', cause: 'needs', needs: ['schema'] }, 'starts again after schema'],
  [{ type: 'agent.retry', agent: '/api', error, waitMs: 4000 }, 'trying again in 4'],
])('piped output, the logs and the screen all show event %#', (fields, words) => {
  const event = { seq: 1, time: 0, ...fields } as SessionEvent;
  const recent = new RecentEvents();
  recent.add(event);
  expect(recent.between(0, 1)).toEqual([event]);
  expect(progressLine(event, true)).toContain(words);
  expect(transcriptEntry(event, (_, text) => text, false)).toContain(words);
});

test.each([
  [29_500, '30 s'],
  [3_600_000, 'until 23:00'],
  [50_000_000, 'until Mar 02 11:53'],
])('a wait of %i ms reads "%s"', (ms, words) => {
  expect(lengthOfWait(ms, new Date(2027, 2, 1, 22).getTime())).toBe(words);
});
