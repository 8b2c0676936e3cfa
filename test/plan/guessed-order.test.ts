import { expect, test } from 'vitest';
import { forecastWaves } from '../../src/plan/waves.ts';
import { parsePlan } from '../../src/plan/parse.ts';

const parse = (source: string) => parsePlan('plan.md', Buffer.from(source));
const list = (...titles: string[]) => titles.map((title) => `- [ ] ${title}\n`).join('');

/** The wave of each task, from 1. */
function wavesOf(source: string): number[] {
  const { tasks } = parse(source);
  const { waves } = forecastWaves(tasks);
  return tasks.map(({ id }) => waves.findIndex((wave) => wave.includes(id)) + 1);
}

test.each([
  [list('Create the web project', 'Configure its styles', 'Add its database client'), [1, 2, 2]],
  [list('Add a footer', 'Initialise the repository', 'Add a logo'), [2, 1, 2]],
  [list('Install Rust', '`cargo new tides`', 'Add a logo', 'Update the README'), [1, 2, 3, 4]],
  [list('Create a project called tides', 'Add a logo').replace('[ ]', '[\u00a0]'), [1, 2]],
  [list('Crear el proyecto web', 'Añadir estilos'), [1, 2]],
  [list('初始化项目', '添加样式', '添加登录'), [1, 2, 2]],
  [list('Define the seed schema', 'Show a calendar'), [1, 2]],
  [list('Add a tide parser', 'Fix the footer', 'Cache what the parser returns'), [1, 1, 2]],
  [list('Rework the timer', 'Test it', 'Then drop the old clock'), [1, 2, 3]],
  [list('Add a footer', 'Add a logo', 'Deploy to staging'), [1, 1, 2]],
  [list('Create a Flask server', 'Add a /tides route', 'Add rate limits', 'Containerise'), [1, 2, 2, 3]],
  [list('Build a CLI skeleton in Go', 'Read the flags', 'Draw the chart'), [1, 2, 2]],
  [list('**Base**: Create a Svelte starter', '**Look**: Pick colours', '**Data**: Add a client'), [1, 2, 2]],
  [list('Setup: Svelte and Vite', 'Look: Pick colours'), [1, 2]],
  [list('Create the project', 'Add a logo', 'Add a store', 'Fill shelves\n  - after: add-a-store'), [1, 2, 2, 3]],
  [list('Create the project\n  - after: pick-a-name', 'Pick a name', 'Add a logo'), [2, 1, 3]],
  [list('init: Create the project', 'logo: Add its logo', 'ship: Deploy\n  - after: logo'), [1, 1, 2]],
  [list('Step 1: Sweep', 'Step 2: Mop'), [1, 2]],
  [`## Phase 1\n${list('Build the form', 'Handle errors', 'Show a spinner')}`, [1, 2, 3]],
  [list('Create the web project\n  - verify: true', 'Add a logo'), [1, 2]],
  [list('Fix the typo in the README', 'Add dark mode', 'Add offline mode', 'Write tests for dates'), [1, 1, 1, 1]],
  [list('Create a project page', 'Fix the crash when it rains', 'Create an example app'), [1, 1, 1]],
  [`## Work (parallel)\n${list('Create the project', 'Add a logo')}`, [1, 1]],
  [list('init: Create the project', 'logo: Add its logo'), [1, 1]],
  [`---\norder: declared\n---\n${list('Create the project', 'Add its logo')}`, [1, 1]],
])('%j runs in the waves %j', (source, waves) => {
  expect(wavesOf(source)).toEqual(waves);
});

test('labels stay the ids of their tasks, and their order is said to be a guess', () => {
  const { tasks, warnings } = parse(list('**Floor**: Sweep', 'Roof: Patch'));
  expect(tasks.map(({ id }) => id)).toEqual(['Floor', 'Roof']);
  expect(warnings).toEqual([{ line: 1, message: expect.stringContaining('guessed') }]);
});

test('a guess is said, with how to have it checked, and a stated order is not', () => {
  expect(parse(list('Sweep', 'Mop')).warnings).toEqual([
    { line: 1, message: expect.stringMatching(/guessed.*myco plan plan\.md.*--order sequential.*after:/) },
  ]);
  const stated = [
    '1. [ ] Sweep\n2. [ ] Mop',
    list('a: Sweep', 'b: Mop'),
    list('Sweep', 'Mop\n  - after: sweep'),
    `---\norder: declared\n---\n${list('A', 'B')}`,
  ];
  expect(stated.flatMap((source) => parse(source).warnings)).toEqual([]);
});
