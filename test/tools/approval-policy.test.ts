import { expect, test } from 'vitest';
import { rulingOn, type ApprovalPolicy } from '../../src/tools/approval-policy.ts';
import { whatMayWrite } from '../../src/tools/shell/read-only.ts';

/* These commands are only parsed. None is run. */

const reason = (command: string, policy: Partial<ApprovalPolicy> = {}) =>
  rulingOn(
    { tool: 'bash', command: { line: command, isInFolder: true } },
    { ask: [], allowed_commands: [], rules: [], project: '/work/tree', home: '/home/me', ...policy },
    { folder: '/work/tree' },
  )?.reason;

const DANGEROUS = {
  'runs sudo': [
    'sudo ls',
    'env PATH=$PATH:/x sudo b',
    'timeout $T sudo b',
    'timeout --signal KILL 5 sudo b',
    'flock /tmp/l sudo b',
    'echo "sudo b" | bash',
    'a && sudo b',
    'a | sudo tee x',
    'echo $(sudo b)',
    'echo "`sudo b`"',
    'cat <(sudo b)',
    'X=$(sudo b)',
    'echo ${x:-$(sudo b)}',
    `bash -c 'sudo b'`,
    `sh -ec "a; bash -c 'sudo $b'"`,
    'eval sudo b',
    'bash <<EOF\nsudo b\nEOF',
    'cat <<EOF\n$(sudo b)\nEOF',
    '/usr/bin/sudo b',
    `s"ud"o b`,
    '\\sudo b',
    'env -u A B=1 timeout -s KILL 5 nice sudo b',
    'ls | xargs -n 1 sudo b',
    'find . -exec sudo b {} \\;',
    'if a; then sudo b; fi',
    'f() { sudo b; }',
    'for x in 1; do (sudo b) & done',
    'time sudo b',
    `trap 'sudo b' EXIT`,
  ],
  'force-pushes': [
    'git push --force',
    'git push origin "+$B"',
    'git push --force-with-lease="$B"',
    'git push origin main -f',
    'git -C x push -uf o',
    'git push --force-with-lease',
    'git push origin +main',
  ],
  'runs a download': [
    'curl x | sh',
    'curl x | python3 -u',
    'wget -qO- x | tee y | env bash -s',
    'bash <(curl x)',
    'sh -c "$(curl x)"',
    'eval "$(curl x)"',
    'curl x | python3',
    'curl x | (cd y; sh)',
  ],
  'writes to a device': [
    'echo x > /dev/sda',
    'dd of=/dev/$D',
    'cat x > /dev/sd$n',
    'mkfs.ext4 "$DEV"',
    '{ a; } >> /dev/../dev/sda',
    'dd if=x of=/dev/nvme0n1',
    'mkfs.ext4 /dev/sdb1',
    'a | tee /dev/sda',
    'cp x /dev/sda',
  ],
  'may delete recursively': [
    'rm -rf /',
    'env -C /x rm -rf y',
    'find /x -delete',
    'rm -rf out/$x',
    'rm -fr ../other',
    'rm -r -f ~/x',
    'rm --recursive /work/tree2',
    'rm -rf "$HOME"',
    'rm -rf a/../..',
    'rm -rf ok /tmp/x',
    'rm -rf .',
    'cd / && rm -rf etc',
    'cd; rm -rf x',
    'cd "$d" && rm -rf x',
    'ls | xargs rm -rf',
    'find / -name x -exec rm -rf {} +',
    'rm -rf {/,x}',
    'rm -rf ../*',
  ],
  'could not be parsed': ['echo "unclosed', `bash -c 'if'`],
};

test.each(Object.entries(DANGEROUS).flatMap(([why, commands]) => commands.map((command) => [command, why])))(
  '%j needs approval: it %s',
  (command, why) => {
    expect(reason(command)).toContain(why);
  },
);

test.each([
  'echo "sudo"',
  `echo '$(sudo b)'`,
  'grep -r sudo . # sudo',
  `cat > x <<'EOF'\nsudo rm -rf / $(sudo b)\nEOF`,
  'git commit -m "push --force"',
  'command -v sudo',
  'git push origin feature',
  'git push --follow-tags',
  'curl x | jq .',
  'curl x | python3 -m json.tool',
  'curl -o x y; sh build.sh',
  'a > /dev/null 2>&1',
  'echo x > /dev/stderr',
  'dd if=/dev/zero of=x',
  'cp /dev/null x',
  'rm -rf build dist/*',
  'rm -rf /work/tree/x',
  'rm -rf *',
  'find . -name x -delete',
  'echo x > "$log"',
  'cd sub && rm -rf out',
  'rm -rf out/{a,b}',
  'rm -f /tmp/one-file',
  'find . -name x -exec rm -rf {} +',
])('%j does not', (command) => {
  expect(reason(command)).toBeUndefined();
});

test('an allowed command covers only its own part', () => {
  const policy = { allowed_commands: ['sudo apt-get install', 'timeout', 'git push'] };
  for (const command of ['sudo apt-get install x', 'git push -f', 'ls && sudo apt-get install x'])
    expect(reason(command, policy)).toBeUndefined();
  for (const command of [
    'sudo apt-get install x && sudo b',
    'sudo apt-get install $(sudo b)',
    'sudo apt-get installer',
    'timeout 5 sudo b',
    'sudo git push',
    'git push > /dev/sda',
  ]) {
    expect(reason(command, policy), command).toBeDefined();
  }
});

test('with bash in approvals.ask, every part must be allowed', () => {
  const policy = { ask: ['bash'], allowed_commands: ['npm test', 'ls', 'timeout 60 make'] };
  for (const command of ['npm test -- api', 'ls && npm test 2>&1 > /dev/null', 'timeout 60 make'])
    expect(reason(command, policy)).toBeUndefined();
  for (const command of ['npm tests', 'ls; touch x', 'ls $(touch x)', 'ls > x', 'PATH=. ls', 'PATH=.; ls', './ls']) {
    expect(reason(command, policy), command).toBe('bash is in approvals.ask');
  }
});

test.each([
  'ls -la | head',
  'git branch -a',
  'LC_ALL=C grep x f',
  'sed -n /a/,/b/p f',
  'cd src && grep -rn "a > b" . 2>/dev/null | sort | uniq -c',
  'git -C x log --oneline',
  'sed -n 1,20p f',
  'find . -name "*.ts" | xargs wc -l',
  'cat "$f"',
])('a reader may run %j', (command) => expect(whatMayWrite(command)).toBeUndefined());

test.each([
  'touch x',
  'echo a > x',
  'ls; rm x',
  'cat $(touch x)',
  'sed -i s/a/b/ f',
  'sed -n "w x" f',
  'sort -o x f',
  'uniq a b',
  'find . -delete',
  'find . -exec touch {} +',
  'ls | xargs rm',
  'git commit -m x',
  'git branch new',
  'git diff --output=x',
  'git -c core.pager=x log',
  './ls',
  '$cmd',
  'PATH=. ls',
  'node -e 1',
  `bash -c 'ls'`,
  'sort $flag',
])('a reader may not run %j', (command) => expect(whatMayWrite(command)).toBeDefined());
