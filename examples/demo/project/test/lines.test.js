import assert from 'node:assert/strict';
import { test } from 'node:test';
import { countLines } from '../src/index.js';

await test('blank lines are not counted', () => {
  assert.equal(countLines('one\n\ntwo\n'), 2);
});
