import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { MYCO, type Project } from './project.ts';

/** Runs myco in a real terminal, under a tmux server of the test's own. The screen stays when it has ended. */
export function inTerminal(project: Project, args: string[], { columns = 100, rows = 24 } = {}) {
  const tmux = (...command: string[]) =>
    execFileSync('tmux', ['-u', '-S', join(project.out, 'tmux'), '-f', '/dev/null', ...command], {
      env: project.env,
      cwd: project.dir,
      encoding: 'utf8',
    });
  const script = 'trap : INT; "$@"; echo "exit $?"; exec cat';
  tmux(
    'new-session',
    '-d',
    '-x',
    String(columns),
    '-y',
    String(rows),
    'bash',
    '-c',
    script,
    'bash',
    process.execPath,
    MYCO,
    ...args,
  );
  onTestFinished(() => void tmux('kill-server'));
  return {
    screen: () => tmux('capture-pane', '-p', '-J', '-S', '-'),
    press: (key: string) => void tmux('send-keys', key),
  };
}
