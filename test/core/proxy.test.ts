import { expect, test } from 'vitest';
import { proxyFor } from '../../src/core/proxy.ts';

test.each([
  ['https://a.example', '*', false],
  ['https://api.a.example', 'b.example, .A.example', false],
  ['https://a.example', '*.a.example', false],
  ['https://nota.example', 'a.example', true],
  ['https://a.example', 'a.example:443', false],
  ['https://a.example:8443', 'a.example:443', true],
  ['http://10.1.2.3', '10.0.0.0/8', false],
  ['http://11.1.2.3', '10.0.0.0/8,10.0.0.0/99', true],
  ['http://[fd00::1]', 'fd00::1', false],
  ['http://[fd00::1]:81', '[fd00::1]:81', false],
  ['http://[::1]:11434', '', false],
  ['http://localhost', '', false],
])('%s with NO_PROXY=%s is proxied: %s', (url, NO_PROXY, isProxied) => {
  expect(proxyFor(new URL(url), { ALL_PROXY: 'proxy:3128', NO_PROXY }) !== undefined).toBe(isProxied);
});

test('the variable for the scheme wins, and a password needs no escapes', () => {
  const env = { HTTPS_PROXY: 'socks5h://me:a@b#c/%@secure:1080/', http_proxy: 'plain:80', ALL_PROXY: 'other:1' };
  expect(proxyFor(new URL('https://a.example'), env)).toEqual({
    variable: 'HTTPS_PROXY',
    address: 'socks5://secure:1080',
    credentials: { username: 'me', password: 'a@b#c/%' },
  });
  expect(proxyFor(new URL('http://a.example'), env)?.address).toBe('http://plain');
});
