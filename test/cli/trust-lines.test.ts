import { expect, test } from 'vitest';
import { trustLines } from '../../cli/chat/trust-lines.ts';
import { pendingTrust } from '../../src/commands/config.ts';
import { homeWith, hooksOf } from '../support/set-up.ts';

test('what waits for trust is listed by file, with all that would run', () => {
  const setUp = homeWith({
    'app/.myco/config.toml': `sandbox.network = true
      [[hooks.before_tool]]
      command = "./check"
      tools = ["bash"]
      [mcp.db]
      command = "db"`,
    'app/.claude/settings.json': JSON.stringify({
      permissions: { allow: ['Bash(npm test)', 'Edit'] },
      hooks: hooksOf(['PreToolUse', 'guard "$1"', 'Bash'], ['Stop', 'one\ntwo\x1b[2K']),
      env: { CI: '1' },
    }),
    'app/.mcp.json': JSON.stringify({
      mcpServers: {
        own: { command: 'sh', args: ['-c', 'a; b'], env: { NODE_OPTIONS: '-r x' } },
        web: { url: 'http://localhost/mcp', headers: { Key: '${KEY}' } },
      },
    }),
  });
  expect(trustLines(pendingTrust(setUp).settings, setUp.cwd, 100).join('\n')).toMatchInlineSnapshot(`
    "? .mcp.json
      - server own: NODE_OPTIONS='-r x' sh -c 'a; b'
      - server web: http://localhost/mcp, headers = {"Key":"\${KEY}"}
    ? .myco/config.toml
      - sandbox.network = true
      - hook before_tool (bash): ./check
      - server db: db
    ? .claude/settings.json
      - allow: Bash(npm test), Edit
      - hook PreToolUse (Bash): guard "$1"
      - hook Stop: one
        two␛[2K
      - variables: CI=1"
  `);
});
