/* Flags of other agents that myco does not have, each with what to use instead. */

const ADVICE: [flags: string[], advice: string][] = [
  [
    ['--dangerously-skip-permissions', '--dangerously-bypass-approvals-and-sandbox', '--yolo', '--full-auto'],
    'myco works in a sandbox, so it seldom asks. `--sandbox off` turns that off, and [approvals] in the config says what asks.',
  ],
  [
    ['--permission-mode', '--ask-for-approval'],
    'myco has no permission modes. [sandbox] and [approvals] in the config say what is allowed, and `myco plan GOAL` drafts a plan.',
  ],
  [['--allowedTools', '--allowed-tools', '--disallowedTools', '--disallowed-tools'], 'Use [approvals] in the config.'],
  [
    ['--output-format'],
    '`-p` prints the answer as text. With `--json` it prints one event a line, and the result last.',
  ],
  [['--verbose', '--debug'], '`--json` prints every event, and MYCO_LOG=debug writes a fuller log.'],
  [['--system-prompt', '--append-system-prompt'], 'Put standing instructions in AGENTS.md or CLAUDE.md.'],
  [['--mcp-config'], 'Servers go in .mcp.json, or under [mcp] in the config.'],
  [['--add-dir'], '`sandbox.writable` in the config lists other folders that agents may write.'],
  [['--max-turns'], '`limits.turns` in the config limits the turns, and `--budget USD` the cost.'],
  [['--max-budget-usd'], 'Use `--budget USD`.'],
  [['--fork-session'], 'Use `myco fork`.'],
];

/** What to use in place of the flag that commander's message about an unknown option quotes. */
export function adviceOnUnknownFlag(message: string): string | undefined {
  const flag = /'(--[\w-]+)/.exec(message)?.[1] ?? '';
  return ADVICE.find(([flags]) => flags.includes(flag))?.[1];
}
