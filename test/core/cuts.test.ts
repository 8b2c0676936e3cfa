import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { characterStart, endOf, startOf } from '../../src/core/cuts.ts';
import { clipped } from '../../src/core/messages.ts';
import { shortened } from '../../src/core/text.ts';
import { LiveOutput } from '../../src/hosts/program/live-output.ts';
import { BoundedOutput } from '../../src/hosts/program/output.ts';
import { scratch } from '../support/scratch.ts';

const CHARACTERS = ['a', 'é', 'e\u0301', '語', '𠮷', '😀', '👍🏽', '❤️', '👩‍👩‍👧', '🇸🇪', '1️⃣'];

test.each(CHARACTERS)('no cut splits %s', (character) => {
  const text = character.repeat(6);
  for (let length = 0; length <= text.length; length++) {
    const fitting = character.repeat(Math.floor(length / character.length));
    expect([startOf(text, length), endOf(text, length)]).toEqual([fitting, fitting]);
    for (const cut of [clipped(text, length), shortened(text, length)])
      expect(cut.replaceAll(character, '')).toMatch(/^[\n -~]*$/);
  }
  const [bytes, size] = [Buffer.from(text), Buffer.byteLength(character)];
  for (let at = 0; at <= bytes.length; at++) expect(characterStart(bytes, at)).toBe(at - (at % size));
});

test('endless accents are cut all the same', () => {
  expect(startOf(`a${'\u0301'.repeat(1000)}`, 100)).toHaveLength(100);
});

test.each(['語', '👍🏽'])('output of %s stays whole, however it arrives and wherever it is cut', (character) => {
  const folder = scratch();
  const text = character.repeat(40);
  const live = new LiveOutput(join(folder, 'live'));
  for (const byte of Buffer.from(text)) live.add(Buffer.of(byte));
  expect(readFileSync(join(folder, 'live'), 'utf8')).toBe(text);

  for (let budget = 60; budget < 76; budget += 2) {
    const output = new BoundedOutput(budget, folder);
    output.add(Buffer.from(text));
    const [head, , tail] = output.finish().split('\n');
    expect([head, tail].map((part) => part!.replaceAll(character, 'x')).join(' ')).toMatch(/^x+ x+$/);
  }
});
