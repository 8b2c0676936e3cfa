import { expect, test } from 'vitest';
import { explainCheckoutDenial } from '../../src/hosts/sandbox/checkout-denials.ts';

test('an upstream that was not saved is explained although git succeeds, and other signs only after a failure', () => {
  const pushed = ' * [new branch] a -> a\nerror: could not write config file .git/config: Device or resource busy\n';
  expect(explainCheckoutDenial(pushed, false)).toContain('was not saved');
  expect(explainCheckoutDenial('Run gh auth login', false)).toBeUndefined();
  expect(explainCheckoutDenial('Run gh auth login', true)).toContain('credentials');
});

test('a switch of branch that left settings behind is explained although git succeeds', () => {
  const switched =
    "error: unable to unlink old '.claude/settings.json': Read-only file system\nSwitched to branch 'a'\n";
  expect(explainCheckoutDenial(switched, false)).toContain('git restore');
});
