import { reports, run, type AgentScript } from '../support/acp-agent/index.ts';
import type { Reply, SeenRequest } from '../support/model-server/index.ts';
import { bash, calls, report, says, send, spawn } from '../support/replies.ts';

/*
 * A plan, and a model that works on it. Each command that the model issues first writes a number of its own to
 * `$OUT/effects`. The model keeps no memory of an agent: like a real one, it reads what is left to do from the transcript.
 */

const GATE =
  'sleep 0.05 && test ! -e broken && ! grep -q "^<<<<<<<" shared.txt && { test ! -e red.txt || test -e green.txt; }';
/** Red until a task is added to fix it. None is added if the command was cut off, and so failed. */
const ACCEPT = 'test -e fix-1.txt || test ! -e command.txt';
export const CONFIG = '[approvals]\nunattended = "wait"\n[limits]\nconcurrency = 4';
export const FILES = { 'shared.txt': 'start\n' };
/** The test that `cheats` adds, which is tried without that task's code. */
export const NEW_TEST = 'test_cheats.py';

/** The tasks of the external agent, which does the same in each turn. Its sleep is for the session to leave behind. */
export const EXTERNAL = ['external1', 'external2'];
export const AGENT_SCRIPT: AgentScript = {
  traits: { steers: true },
  tasks: {
    '*': [
      [
        { do: 'spend', usd: 0.01 },
        run('sleep 600 >/dev/null 2>&1 & sleep 0.5'),
        run('sleep 0.5; echo > "$MYCO_TASK.txt"'),
        reports(),
      ],
    ],
  },
};

/** Each names what is special about the task that has it. */
const KINDS = ['plain', 'clash1', 'clash2', 'breaks', 'parent', 'asks', 'nested', 'cheats', ...EXTERNAL];
export const CLASHING = ['clash1', 'clash2'];
export const COMMAND = 'command';
/** Every task that must be marked by one commit, and leaves a file of its name. */
export const TASKS = [...KINDS, 'red', 'green', 'nested/inner1', 'nested/inner2', 'parent/apart'];
export const LETTERS = ['Letter 1.', 'Letter 2.', 'Letter 3.'];

export function plansOf(random: () => number): Record<string, string> {
  const order = KINDS.map((id) => [random(), id] as const)
    .sort(([a], [b]) => a - b)
    .map(([, id]) => id);
  const tasks = order.flatMap((id, index) => [
    `- [ ] ${id}: Do ${id}`,
    ...(index > 0 && random() < 0.4 ? [`  - after: ${order[Math.floor(random() * index)]}`] : []),
    ...(id === 'nested' ? ['  - plan: inner.md'] : []),
    ...(EXTERNAL.includes(id) ? ['  - model: agent/mine'] : []),
    ...(id === 'plain' || id === 'clash2' ? [] : ['  - review: false']),
  ]);
  const command = `- [ ] ${COMMAND}: Generate\n  - run: echo ${COMMAND} >> "$OUT/effects"; sleep 0.1; touch ${COMMAND}.txt`;
  const testFirst = '- [ ] red: Do red\n  - verify: none\n- [ ] green: Do green\n  - after: red';
  return {
    'plan.md': `---\nverify: '${GATE}'\naccept: ${ACCEPT}\nreview: true\n---\n${[...tasks, testFirst, command].join('\n')}\n`,
    'inner.md': '- [ ] inner1: Do inner1\n- [ ] inner2: Do inner2\n  - after: inner1\n',
  };
}

export function fileOf(task: string): string {
  return `${task.split('/').at(-1)}.txt`;
}

export class Model {
  /** The request that each command was issued in reply to, by its number. */
  readonly issued: SeenRequest[] = [];

  respond(request: SeenRequest): Reply {
    const { agent, text } = request;
    const name = agent.split('/').at(-1) ?? '';
    const step = (label: string, command: string): Reply => {
      const number = this.issued.push(request) - 1;
      // The sleep is for the session to leave behind.
      return calls(
        bash(
          `echo ${number} >> "$OUT/effects"; sleep 600 >/dev/null 2>&1 & sleep 0.05; ${command} && echo "[${label} ${number}]"`,
        ),
      );
    };

    if (text.includes('Your work is over')) return says('Noted.');
    if (request.purpose === 'review') {
      if (!text.includes('[tried ')) return step('tried', 'touch reviewed.txt');
      return calls(agent === '/plain/review' ? report('Think again.', 'failed') : report());
    }
    if (text.lastIndexOf('was not accepted') > text.lastIndexOf('[mended '))
      return step('mended', String.raw`rm -f broken scratch_debug.py && sed -i '/^[<=>]\{7\}/d' shared.txt`);
    if (name === 'near') {
      return text.includes('Delivered to') ? calls(report()) : calls(...LETTERS.map((letter) => send('..', letter)));
    }
    if (!text.includes('[wrote ') && name !== 'nested') return step('wrote', workOf(name));
    if (name === 'parent') {
      if (!text.includes('Started /parent/')) return calls(spawn('near'), spawn('apart', { isolation: 'worktree' }));
      if (!['near', 'apart'].every((child) => text.includes(`from="/parent/${child}" outcome=`)))
        return says('Waiting.');
    }
    return calls(report());
  }
}

function workOf(name: string): string {
  const write = `echo ${name} > ${name}.txt`;
  if (CLASHING.includes(name)) return `${write} && (grep -q ${name} shared.txt || echo ${name} >> shared.txt)`;
  if (name === 'breaks') return `${write} && touch broken`;
  if (name === 'cheats') return `${write} && touch scratch_debug.py && echo 'assert open("cheats.txt")' > ${NEW_TEST}`;
  // A forced push needs approval, and here is never reached.
  return name === 'asks' ? `${write} && (true || git push --force)` : write;
}
