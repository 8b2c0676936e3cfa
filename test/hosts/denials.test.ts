import { expect, test } from 'vitest';
import { explainDenial, WRITE_DENIED } from '../../src/hosts/sandbox/denials.ts';

const CONFINEMENT = {
  writable: ['/work/1'],
  guarded: [],
  hidden: [],
  visible: [],
  temp: '/temp',
  network: true,
  passEnv: [],
};

test('a sandbox that could not be made is not reported as a refused write', () => {
  const explain = (output: string) => explainDenial(output, true, CONFINEMENT);
  expect(explain("touch: cannot touch '/work/2': Read-only file system")).toContain(WRITE_DENIED);
  expect(explain("bwrap: Can't create file /work/1: Read-only file system")).toBeUndefined();
});
