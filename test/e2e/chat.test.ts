import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, expect, test } from 'vitest';
import { mark } from '../support/marks.ts';
import { needs } from '../support/processes.ts';
import { KEY, plan, Project, until, type ProjectOptions } from '../support/project.ts';
import { bash, call, calls, does, edit, held, PIXEL, says, spawn } from '../support/replies.ts';
import { writeFiles } from '../support/scratch.ts';
import { inTerminal } from '../support/terminal.ts';

beforeEach((context) => needs('tmux', context));

const counting: ProjectOptions = {
  server: { respond: ({ index }) => ({ thinking: 'Hm.', text: `Answer ${index + 1}.` }) },
};

async function chat(options: ProjectOptions, args: string[] = [], terminal = {}) {
  const project = await Project.create(options);
  const ui = inTerminal(project, args, terminal);
  await ui.shows('/help for commands');
  return { project, ...ui };
}

test('a paste that comes in two writes is not sent until Enter, and then whole', async () => {
  const { project, type, press, shows } = await chat(counting);
  type('\x1b[200~one\rtw');
  type('o\rthree\x1b[201~');
  await shows(/› one *\n +two *\n +three/);
  press('C-j');
  type('four');
  await shows('four');
  expect(project.server.requests).toEqual([]);
  press('Enter');
  await shows('Answer 1.');
  expect(project.server.requests.map(({ text }) => text)).toEqual(['one\ntwo\nthree\nfour']);
});

test('a turn shows its thought, its calls, a diff and Markdown, and none of the escapes in them', async () => {
  const evil = '\x1b]2;owned\x07\x1b[2J\x1b[?1049h\x9b31m';
  const { enter, shows, screen, tmux } = await chat({
    files: { 'a.ts': 'const a = 1;\nconst b = 2;\n', evil: `out${evil}put` },
    script: {
      '/': [
        {
          thinking: `**Reading${evil}**\n\nAt length.`,
          text: ' \n',
          ...calls(
            edit({ command: 'str_replace', path: 'a.ts', old_str: 'const b = 2;', new_str: 'const b = 3;' }),
            bash('cat evil'),
          ),
        },
        { text: `# Done${evil}\n\n\`\`\`ts\nconst b = 3;\n\`\`\``, usage: { input: 250_000, output: 100 } },
      ],
    },
  });
  await enter('Fix it.');
  await shows(/25% of 1M.*turn 25\d\.\dk \$0\.5\d · tree/);
  expect(screen()).toMatch(
    /› Fix it\.\n\nThought: Reading.*\n\n● Edit a\.ts \+1 -1 *\n {2}1 {3}const a = 1;\n {2}2 - const b = 2;\n {2}2 \+ const b = 3;\n\n● \$ cat evil\n {2}│ out.*put\n\nDone/,
  );
  expect(tmux('capture-pane', '-p', '-e')).toMatch(/\[35m(.\[49m)?const/);
  expect(tmux('display-message', '-p', '#{pane_title} #{alternate_on}')).toMatch(/^(?!owned).* 0\n$/);
});

test.for(['Escape', 'C-c'])(
  '%s cancels a turn, in a stream or in a command, and the next request is valid',
  async (key) => {
    const { project, enter, press, shows, screen } = await chat({
      script: {
        '/': [
          { thinking: 'Hm.', text: 'The first half, and then the second half.', fault: 'stall' },
          { thinking: 'Hm.', ...calls(bash(`${mark('begun')}; sleep 600`)) },
          says('Still here.'),
        ],
      },
    });
    await enter('One.');
    await shows('The first half');
    press(key);
    await shows(/The first half[^]*Interrupted by the user/);
    await enter('Two.');
    const command = await project.marked('begun');
    press(key);
    await shows(/(Interrupted by the user[^]*){2}/);
    expect(command.isRunning()).toBe(false);
    await enter('Three.');
    await shows('Still here.');
    expect(project.requests('/')[2]!.results).toMatchObject([{ isError: true }]);
    expect(JSON.stringify(project.requests('/')[1]!.body)).toMatch(
      /One\..*The first half.*interrupted your turn.*Two\./,
    );
    expect(screen().match(/The first half/g)).toHaveLength(1);
  },
);

test('typing steers a turn, and jobs and children go on between turns', async () => {
  const { project, enter, shows } = await chat({
    script: {
      '/': [
        calls(bash(until('go')), bash('sleep 600', { background: true }), spawn('child')),
        says('Noted.'),
        says('It is back.'),
      ],
      '/child': [does(until('later'), 'Child done.')],
    },
  });
  await enter('Start.');
  await project.request('/child', 0);
  await enter('Use cents.');
  await shows('unread: Use cents.');
  writeFiles(project.out, { go: '' });
  await shows(/› Use cents\.\n\nNoted\./);
  await enter('/jobs');
  await shows(/job-1 +local +sleep 600/);
  writeFiles(project.out, { later: '' });
  await shows(/From \/child \(done\)\n +Child done\.\n\nIt is back\./);
});

test("a child's request for approval takes no keystroke, until it is asked for", async () => {
  const asks = (name: string) => calls(bash(`touch ${name}; true || sudo true`));
  const { project, enter, type, press, shows } = await chat({
    script: {
      '/': [calls(spawn('child')), says('Started.'), says('Over.')],
      '/child': [asks('first'), asks('second'), says('Done.')],
    },
  });
  await enter('Go.');
  await shows('? /child asks: touch first');
  type('yes');
  await shows('› yes');
  expect((await project.tree()).approvals).toHaveLength(1);
  press('C-o');
  await shows('→ Yes');
  press('y', 'Enter');
  await shows(/asks: touch second[^]*› yes/);
  press('C-u');
  await enter('/deny Not that.');
  await shows('Over.');
  expect([project.has('first'), project.has('second')]).toEqual([true, false]);
  expect(project.requests('/child')[2]!.news).toContain('Not that.');
});

test("a plan that the chat's model starts needs approval to use an external agent", async () => {
  const { enter, shows } = await chat({
    plan: '- [ ] a: Do a\n  - agent: claude\n',
    script: { '/': [calls(call('orchestrate', { plan: 'plan.md' })), says('Started.'), says('Over.')] },
  });
  await enter('Go.');
  await shows('asks: use agent/claude');
  await enter('/deny');
  await shows('Over.');
});

test('a chat is resumed, titled, forked and picked from a list, and an empty one is not kept', async () => {
  const first = await chat(counting, ['Remember the walrus.']);
  const { project } = first;
  await first.shows('Answer 1.');
  await first.enter('/title Animals');
  await first.enter('/new');
  await first.shows('── Session');
  first.press('C-d');
  await first.shows('exit 0\nrestored');
  expect(project.sessions()).toHaveLength(1);

  const { enter, shows, press, screen } = inTerminal(project, ['resume']);
  await shows(/› Remember the walrus\.[^]*Answer 1\./);
  await enter('/fork');
  await shows(/── Session \w+ · Animals/);
  await enter('Only in the fork.');
  await shows('Answer 2.');
  await enter('/resume');
  await shows('→ Animals');
  press('Enter');
  await expect.poll(() => screen().match(/── Session/g)).toHaveLength(2);
  press('Up', 'Up');
  await shows(/─\n› Only in the fork\./);
  press('C-c');
  await enter('In the original.');
  await shows('Answer 3.');
  expect(
    project
      .requests('/')
      .slice(1)
      .map(({ text }) => text),
  ).toEqual(['Remember the walrus.\nOnly in the fork.', 'Remember the walrus.\nIn the original.']);
});

test('a command completes, and /help, /sessions, /hosts and /quit answer without the model', async () => {
  const { project, enter, type, press, shows } = await chat({ ...counting, config: '[hosts.box]\ncommand = ["env"]' }, [
    'Remember the walrus.',
  ]);
  await shows('Answer 1.');
  type('/hos');
  await shows('Show the hosts');
  press('Tab');
  await shows('› /hosts');
  press('Enter');
  await shows(/box +idle/);
  await enter('/sessions');
  await shows(/live.*Remember the walrus\./);
  await enter('/help');
  await shows(/\/orchestrate PLAN +Run a plan[^]*Ctrl-D +Leave/);
  await enter('/quit');
  await shows('exit 0\nrestored');
  expect(project.server.requests).toHaveLength(1);
});

test('/model crosses providers and back, and /effort, /compact and /session follow it', async () => {
  const project = await Project.create({
    server: {
      respond: ({ index, purpose, results }) =>
        purpose === 'compact'
          ? says('Notes.')
          : results.length > 0
            ? says(`Answer ${(index + 1) / 2}.`)
            : { thinking: 'Hm.', ...calls(bash('true')) },
    },
  });
  const others = ['responses', 'chat'].map(
    (name) =>
      `[providers.${name}]\nprotocol = "${name}"\nbase_url = "${project.server.url}"\napi_key_env = "LAB_KEY"\n`,
  );
  writeFiles(project.home, {
    'config.toml': readFileSync(join(project.home, 'config.toml'), 'utf8') + others.join(''),
  });
  const { enter, shows } = inTerminal(project, []);
  const models = ['lab/claude-sonnet-5-6', 'responses/gpt-6.2-sol', 'chat/coder', 'lab/claude-sonnet-5-6'];
  await enter('/model nowhere/x');
  await shows('There is no provider called "nowhere"');
  for (const [index, model] of models.entries()) {
    await enter(`/model ${model}`);
    if (index === 3) await enter('/effort low');
    await enter(`Question ${index + 1}.`);
    await shows(`Answer ${index + 1}.`);
    await project.reaches({ '/': 'done' });
  }
  expect(project.server.requests.filter(({ index }) => index % 2).map(({ protocol }) => protocol)).toEqual([
    'messages',
    'responses',
    'chat',
    'messages',
  ]);
  expect(project.server.requests.at(-1)!.body).toMatchObject({ output_config: { effort: 'low' } });

  await enter('/compact the walrus');
  await shows('Compacted, from about');
  expect(project.server.requests.at(-1)).toMatchObject({
    purpose: 'compact',
    text: expect.stringContaining('the walrus'),
  });
  await enter('/session');
  await shows(/Cache hits[^]*AGENT +MODEL +TOKENS/);
});

test('paths complete, attachments are sent or refused, and !command and /orchestrate are told to the agent', async () => {
  const { project, enter, type, press, shows, screen } = await chat({
    files: { '.gitignore': 'secret*', 'src/invoice-total.ts': 'the content', 'dot.png': PIXEL, blob: '\0\0' },
    plan: plan('true', '- [ ] a: A', '  - run: touch a.txt'),
    ...counting,
  });
  project.write({ 'secret-invoice-total.ts': '' });
  await enter('!echo "ran [$LAB_KEY]"');
  await shows('│ ran []');
  await enter('/orchestrate plan.md');
  await shows('plan/a: merged');
  await enter('See @blob now');
  await shows(/blob cannot be attached: it is binary[^]*› See @blob now/);
  press('C-u');
  type('See @dot.png and @invtot');
  await shows('→ src/invoice-total.ts');
  expect(screen()).not.toContain('secret');
  press('Tab');
  await shows('and @src/invoice-total.ts');
  press('Enter');
  await shows(/\+ dot\.png\n +\+ src\/invoice-total\.ts[^]*Answer 1\./);
  expect(project.server.requests[0]).toMatchObject({
    images: 1,
    text: expect.stringMatching(/ran \[\][^]*has run the plan[^]*the content/),
  });
});

test('a resize leaves one editor and all the history, also when it is narrow and the text is wide', async () => {
  const { enter, type, shows, screen, tmux } = await chat({
    script: { '/': [says('Above.\n\n'.repeat(12) + '日本語の文章。'.repeat(12))] },
  });
  await enter('Write.');
  await shows('文章');
  type('half typed 日本語');
  for (const columns of [40, 160, 60, 20, 80]) {
    tmux('resize-window', '-x', String(columns), '-y', '20');
    await expect
      .poll(() =>
        screen()
          .match(/^─+$/gm)
          ?.map(({ length }) => length),
      )
      .toEqual([columns, columns]);
  }
  expect(screen().match(/half typed 日本語/g)).toHaveLength(1);
  expect(screen().replace(/\s/g, '')).toContain(`›Write.${'Above.'.repeat(12)}${'日本語の文章。'.repeat(12)}`);
});

test('NO_COLOR has no colour, and SIGTERM restores the terminal', async () => {
  const { pid, shows, tmux } = await chat(
    { script: { '/': [calls(bash('true')), says('**Bold** `code`')] } },
    ['Go.'],
    { env: ['NO_COLOR=1'] },
  );
  await shows('Bold code');
  expect(tmux('capture-pane', '-p', '-e').match(/\[(\d+;)*([34][0-8]|9\d)[;m]/g)).toBeNull();
  process.kill(pid(), 'SIGTERM');
  await shows('exit 143\nrestored');
  expect(tmux('display-message', '-p', '#{cursor_flag}')).toBe('1\n');
});

test('a dumb terminal gets lines, and no escape at all', async () => {
  const { project, enter, press, shows, tmux } = await chat(counting, [], { env: ['TERM=dumb'] });
  const log = join(project.out, 'written');
  tmux('pipe-pane', `cat > "${log}"`);
  await enter('Hello.');
  await shows('Answer 1.');
  await enter('/tree');
  await shows(/AGENT +STATE/);
  press('C-d');
  await shows('exit 0\nrestored');
  await expect.poll(() => readFileSync(log, 'utf8')).toContain('restored');
  expect(readFileSync(log, 'utf8')).not.toContain('\x1b');
});

test('an outage stops a chat but not its screen, and the next message goes on; history keeps no key', async () => {
  const { project, enter, shows } = await chat({
    config: '[limits]\nrequest_retries = 1',
    script: { '/': [{ http: { status: 500 } }, { http: { status: 500 } }, says('Back.'), says('Back.')] },
  });
  await enter(`My key is ${KEY}`);
  await shows(/Your next\s+message\s+goes\s+on/);
  await enter('Again.');
  await shows('Back.');
  expect(readFileSync(join(project.home, 'history.jsonl'), 'utf8')).toContain('My key is [redacted key]');
});

test('an image that the model refuses is left out, and /compact is not lost if the turn ends first', async () => {
  const last = held(says('Seen.'));
  const { project, enter, shows } = await chat({
    files: { 'dot.png': PIXEL },
    server: {
      respond: ({ purpose, images }) =>
        purpose === 'compact' ? says('Notes.') : images > 0 ? { http: { status: 400 } } : last.step(),
    },
  });
  await enter('See @dot.png please.');
  await project.request('/', 1);
  await enter('/compact');
  await shows('It will compact');
  last.release();
  await shows(/newest\s+images[^]*Seen\.[^]*Compacted/);
});

test('no reply can crash the screen, and no command can hide behind a control character', async () => {
  const { shows } = await chat(
    { script: { '/': [calls(bash('touch hidden #\rls')), says(`${'> '.repeat(6000)}The end.`)] } },
    ['Go.'],
  );
  await shows(/\$ touch hidden #␍ls[^]*The end\./);
});

test('Ctrl-C in a visit to a chat leaves its turn going', async () => {
  const { project, shows } = await chat({ script: { '/': [calls(bash(until('go'))), says('Whole.')] } }, ['Go.']);
  await shows('until');
  const visitor = inTerminal(project, ['attach']);
  await visitor.shows('until');
  visitor.press('C-c');
  await visitor.shows('exit 0');
  writeFiles(project.out, { go: '' });
  await shows('Whole.');
});
