import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { MYCO, type Project } from './project.ts';

/** Runs myco in a real terminal, under a tmux server of the test's own. The screen stays when it has ended. */
export function inTerminal(project: Project, args: string[], { columns = 100, rows = 24, env = [] as string[] } = {}) {
  const socket = join(project.out, `tmux-${randomUUID().slice(0, 4)}`);
  const tmux = (...command: string[]) =>
    execFileSync('tmux', ['-u', '-S', socket, '-f', '/dev/null', ...command], {
      env: project.env,
      cwd: project.dir,
      encoding: 'utf8',
    });
  const script =
    'trap : INT; modes=$(stty -g); env "$@"; echo "exit $?"; [ "$(stty -g)" = "$modes" ] && echo restored; exec cat';
  const command = ['bash', '-c', script, 'bash', ...env, process.execPath, MYCO, ...args];
  tmux('new-session', '-d', '-x', String(columns), '-y', String(rows), ...command);
  onTestFinished(() => void tmux('kill-server'));

  const screen = () => tmux('capture-pane', '-p', '-J', '-S', '-');
  const type = (text: string) => void tmux('send-keys', '-l', '--', text);
  const press = (...keys: string[]) => keys.forEach((key) => tmux('send-keys', key));
  const shows = (wanted: string | RegExp) => expect.poll(screen).toMatch(wanted);
  return {
    tmux,
    /** myco's process id. It is the only child of the pane's shell. */
    pid: () => Number(execFileSync('pgrep', ['-P', tmux('display-message', '-p', '#{pane_pid}').trim()])),
    /** The text on the screen, with the scrollback. */
    screen,
    type,
    press,
    shows,
    /** Types a line, and once the editor has it, presses Enter. */
    enter: async (line: string) => {
      await expect.poll(() => tmux('capture-pane', '-p')).toMatch(/^(›|>) *$/m);
      type(line);
      await expect.poll(() => tmux('capture-pane', '-p', '-J')).toContain(line.slice(-20));
      press('Enter');
    },
  };
}
