import { expect, test } from 'vitest';
import { HeaderMap } from '../../src/models/adapters/header-map.ts';

test('a HeaderMap holds what Headers would', () => {
  const given: [string, string][] = [
    ['Accept', ' a\n'],
    ['accept', '\tb'],
    ['Empty', ''],
    ['Gone', 'x'],
    ['X-Key', 'old'],
  ];
  const [own, real] = [new HeaderMap(given), new Headers(given)].map((headers) => {
    headers.delete('GONE');
    headers.set('x-KEY', 'new\r\n');
    return [[...headers], headers.get('ACCEPT'), headers.get('gone'), headers.has('EMPTY')];
  });
  expect(own).toEqual(real);
});

test('a header that cannot be sent is refused, and its value is not quoted', () => {
  expect(() => new HeaderMap({ 'x-key': 'sec\nret' })).toThrow(/^Invalid character in header content \["x-key"\]$/);
  expect(() => new HeaderMap({ 'x key': 'a' })).toThrow(TypeError);
});
