import { writeFileSync } from 'node:fs';
import { MYCO } from '../bench/contenders.ts';
import { onStage } from '../bench/stage.ts';
import { bash, calls, edit, follow, never, says, spawn, type Script } from '../test/support/replies.ts';
import { svgOf } from './terminal-svg.ts';

/* Draws docs/chat.svg from the built CLI, running in tmux. Only the model's replies are scripted. */

const [COLUMNS, ROWS] = [100, 36];

const files = {
  'src/total.js':
    'export function total(lines) {\n  const sum = lines.reduce((sum, { price, count }) => sum + price * count, 0);\n  return sum.toFixed(2);\n}\n',
  'check.js': "import { total } from './src/total.js';\nconsole.log(total([{ price: 1.005, count: 1 }]));\n",
  'package.json': '{ "type": "module" }\n',
};

const usage = (input: number): { input: number; output: number } => ({ input, output: 310 });
const fix = {
  command: 'str_replace',
  path: 'src/total.js',
  old_str: '  return sum.toFixed(2);',
  new_str: '  return (Math.round(sum * 100 + 1e-6) / 100).toFixed(2);',
};
const script: Script = {
  '/': [
    {
      thinking: '**1.005 is stored as 1.00499…, so toFixed rounds it down**',
      ...calls(edit(fix), bash('node check.js')),
      usage: usage(9200),
    },
    {
      ...calls(
        spawn('refunds', { task: 'Fix the same rounding in refunds.' }),
        spawn('callers', { task: 'Find each use of toFixed.', role: 'explorer' }),
      ),
      usage: usage(9900),
    },
    {
      ...says(
        'Half a cent now rounds **up**. Two agents are looking for the same fault elsewhere. The lasting\nfix is to keep amounts in cents:\n\n```js\nconst line = { priceCents: 101, count: 1 };\n```',
      ),
      usage: usage(10_400),
    },
  ],
  '/refunds': [{ ...calls(spawn('tests', { task: 'Write tests.' })), usage: usage(4100) }, never],
  '/refunds/tests': [{ ...calls(bash('node --watch check.js')), usage: usage(3800) }],
  '/callers': [never],
};

await onStage({ files, server: { respond: follow(script) } }, async ({ tmux, shows }) => {
  const prompt = 'Totals are a cent short in @src/total.js. Fix it, and have the rest checked.';
  tmux('new-session', '-d', '-x', String(COLUMNS), '-y', String(ROWS), process.execPath, MYCO, prompt);
  await shows(/priceCents[^]*refunds\/tests +act +[3-9]s/);
  tmux('send-keys', '-l', 'Then move everything to cents');
  await shows(/everything to cents/);
  writeFileSync('docs/chat.svg', svgOf(tmux('capture-pane', '-p', '-e').trimEnd().split('\n'), COLUMNS));
});
