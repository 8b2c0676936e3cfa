import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { createServer, type AddressInfo, type ListenOptions } from 'node:net';
import { join } from 'node:path';
import { beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { startSshd } from '../support/host.ts';
import { processesWith } from '../support/process-table.ts';
import { needs } from '../support/processes.ts';
import { KEY, MYCO, parseRun, plan, Project, type ProjectOptions } from '../support/project.ts';
import { bash, call, calls, does, edit, report, says, spawn, wait, type Call } from '../support/replies.ts';
import { contentsOf, scratch, writeFiles } from '../support/scratch.ts';

const SECRET = 'the-secret-9f3b';
const create = (path: string) => edit({ command: 'create', path, file_text: 'changed\n' });
const view = (path: string) => edit({ command: 'view', path });
const dial = (address: string) =>
  `node -e 'require("net").connect(${address}).on("connect", () => { console.log("connected"); process.exit(0) })'`;

/** Has the worker of a one-task plan make these calls, a reply for each list, and gives what each call said. */
async function worker(
  options: ProjectOptions,
  replies: (project: Project) => Call[][],
  flags: string[] = [],
  env = {},
) {
  const project: Project = await Project.create({
    sandbox: '',
    plan: plan('true', '- [ ] a: Try'),
    ...options,
    server: { respond: ({ index }) => calls(...(replies(project)[index] ?? [report()])) },
  });
  const run = async () => {
    const ended = parseRun(
      await project.run(['orchestrate', 'plan.md', '--json', '--attempts', '1', ...flags], { env }),
    );
    return { ...ended, said: project.requests('/a').flatMap(({ results }) => results.map(({ text }) => text)) };
  };
  return { project, run };
}

async function listen(where: ListenOptions) {
  const server = createServer((socket) => socket.destroy()).listen(where);
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  return server.address() as AddressInfo;
}

describe('in bubblewrap', () => {
  beforeEach((context) => needs('bwrap', context));

  test('a worker writes and commits in its worktree, and writes to its own temp folder, the caches and what is listed', async () => {
    const granted = scratch();
    const temp = `/tmp/note-${Date.now()}`;
    const { project, run } = await worker({ sandbox: `writable = ["${granted}", "~/made"]` }, () => [
      [bash('echo work > a.txt && git add a.txt && git commit -qm "Its own commit"')],
      [
        bash(
          `echo kept > ${temp} && touch "$TMPDIR/x" "$npm_config_cache/_cacache/content-v2/entry" ~/made/file "$(mkdir -p $GOCACHE; echo $GOCACHE)/entry"`,
        ),
      ],
      [view(temp), create(`${granted}/file`), create('b.txt')],
    ]);
    mkdirSync(join(project.out, '.npm/_cacache/content-v2'), { recursive: true });
    const { code, said, stderr } = await run();
    expect({ code, stderr, said: said.slice(0, 3) }).toEqual({
      code: 0,
      stderr: '',
      said: ['(no output)', '(no output)', '     1\tkept'],
    });
    expect(project.git('log', '--format=%s')).toContain('Its own commit');
    expect([project.read('a.txt'), project.read('b.txt')]).toEqual(['work\n', 'changed\n']);
    const places = [
      join(project.out, '.npm/_cacache/content-v2/entry'),
      join(project.out, 'made/file'),
      `${granted}/file`,
      temp,
    ];
    expect(places.map((path) => existsSync(path))).toEqual([true, true, true, false]);
    expect(existsSync(join(project.sessions()[0]!, 'tmp'))).toBe(false);
  });

  test.for(['', 'writable = ["~"]'])(
    "it cannot change the project's .git, the checkout or myco's config, with `%s`",
    async (sandbox) => {
      const targets = ({ dir, home }: Project) => [
        `${dir}/README.md`,
        `${dir}/.git/config`,
        `${dir}/.git/hooks/post-merge`,
        `${home}/config.toml`,
      ];
      const { project, run } = await worker({ sandbox }, (it) => [
        targets(it).map((path) => bash(`echo changed >> "${path}"`)),
        targets(it).map(create),
        [bash(`ln -s "${it.dir}" way; ln -s "${it.dir}/README.md" link`)],
        [create('way/new.txt'), create('link')],
        [bash('rm way link; mount -o remount,rw / ; echo work > a.txt')],
      ]);
      const look = () => targets(project).map((path) => existsSync(path) && readFileSync(path, 'utf8'));
      const before = look();
      const { code, said, stderr } = await run();
      expect(code).toBe(0);
      expect(look()).toEqual(before);
      expect(project.has('new.txt')).toBe(false);
      for (const answer of [...said.slice(0, 8), ...said.slice(9, 11)])
        expect(answer).toMatch(/The sandbox .* would allow it/);
      expect(stderr.match(/warning: The sandbox refused a write.*sandbox\.writable/g)).toHaveLength(1);
    },
  );

  test('a worker whose only writes were aimed at the checkout is not passed as done', async () => {
    const { run } = await worker({}, ({ dir }) => [[bash(`echo work > "${dir}/a.txt"`)]]);
    expect((await run()).task('a')).toMatchObject({ status: 'failed', error: { code: 'WorkStranded' } });
  });

  test('an ordinary error is not taken for a denial', async () => {
    const { run } = await worker({}, () => [
      [
        bash(
          'mkdir desktop; touch desktop/x.sh; desktop/x.sh; "$PWD/desktop/x.sh"; cat "$PWD/none" ~/.aws/none; echo "if EROFS: stop"',
        ),
      ],
    ]);
    const { said, stderr } = await run();
    expect(said[0]).toContain('Permission denied');
    expect(said[0] + stderr).not.toContain('sandbox');
  });

  test('neither a link among the loans nor a plan is a way to a hidden file', async () => {
    const project = await Project.create({
      sandbox: 'mode = "on"',
      plan: plan('true', '- [ ] a: Try'),
      script: {
        '/': [
          calls(call('orchestrate', { plan: 'notes.md' }), call('orchestrate', { plan: 'plan.md' }), wait()),
          says('Done.'),
        ],
        '/plan/a': [calls(bash('cat notes.md shared.md')), calls(report())],
      },
    });
    writeFiles(project.out, { '.ssh/key': `- [ ] ${SECRET}`, public: 'for anyone' });
    symlinkSync(join(project.out, '.ssh/key'), join(project.dir, 'notes.md'));
    symlinkSync(join(project.out, 'public'), join(project.dir, 'shared.md'));
    await project.prompt();
    expect(project.requests('/plan/a')[1]!.news).toContain('for anyone');
    expect(project.server.requests.map(({ text }) => text).join()).not.toContain(SECRET);
  });

  test('it cannot read SSH keys, cloud credentials, rollouts or the keys of myco, by any tool', async () => {
    const secrets = [
      '.ssh/id_ed25519',
      '.aws/credentials',
      '.config/gcloud/token',
      '.netrc',
      'keys/deploy',
      'home/sessions/other/rollout.jsonl',
    ];
    const { project, run } = await worker(
      {},
      ({ out }) => [
        secrets.map((path) => bash(`cat ~/${path}`)),
        secrets.map((path) => view(join(out, path))),
        [
          bash(
            'ln -s ~/.ssh/id_ed25519 /tmp/link; cat ~/home/sessions/*/rollout.jsonl /proc/*/environ; env; cat ~/public',
          ),
        ],
        [view('/tmp/link')],
        [bash('touch tried'), report()],
      ],
      [],
      { AWS_SECRET_ACCESS_KEY: SECRET, SSH_AUTH_SOCK: SECRET },
    );
    writeFiles(project.out, {
      ...Object.fromEntries(secrets.map((path) => [path, SECRET])),
      '.ssh/config': 'Host far\n  IdentityFile ~/keys/deploy',
      public: 'for anyone',
    });
    const { said } = await run();
    expect(said).toHaveLength(14);
    expect(said.join('\n')).not.toMatch(new RegExp(`${SECRET}|${KEY}|redacted|"seq"`));
    for (const answer of said.slice(0, 12)) expect(answer).toContain('The sandbox hides');
    expect(said[12]).toContain('for anyone');
  });

  test('a model is kept from more secrets than a gate is, and is told which setting gives them', async () => {
    const stores = ['.pgpass', '.zsh_history', '.mozilla/firefox/a/cookies.sqlite', '.config/github-copilot/apps.json'];
    const { project, run } = await worker(
      {
        sandbox: 'readable = ["~/.my.cnf"]',
        plan: plan(
          'grep -q secret ~/.pgpass && grep -q secret ~/.npmrc && printenv STRIPE_SECRET_KEY | grep -q secret',
          '- [ ] a: Try',
        ),
      },
      () => [
        stores.map((path) => bash(`cat ~/${path}`)),
        [bash('echo "[$STRIPE_SECRET_KEY]"'), bash('env', { shell: 's' })],
        [bash('cat ~/.npmrc ~/.my.cnf /dev/null; echo $KEYBOARD; touch a.txt')],
      ],
      [],
      { STRIPE_SECRET_KEY: SECRET, DATABASE_URL: `postgres://me:${SECRET}@db/app`, KEYBOARD: 'us' },
    );
    writeFiles(project.out, {
      ...Object.fromEntries(stores.map((path) => [path, SECRET])),
      '.npmrc': `registry=https://npm.example.test/\n//npm.example.test/:_authToken=${SECRET}\n`,
      '.my.cnf': 'listed\n',
    });
    symlinkSync('/dev/null', join(project.out, '.bash_history'));
    const { code, said, stderr } = await run();
    expect(code).toBe(0);
    expect(said.join()).not.toContain(SECRET);
    for (const answer of said.slice(0, 4)) expect(answer).toMatch(/The sandbox hides .*sandbox\.readable/);
    for (const told of [said[4], stderr]) expect(told).toMatch(/keeps STRIPE_SECRET_KEY .*shell\.pass_env/);
    expect(said[6]).toBe('registry=https://npm.example.test/\nlisted\nus');
  });

  test.for([
    ['in its folder', 'home'],
    ['elsewhere, for a long path', 'long'.repeat(25)],
  ])('it cannot reach the control socket %s, nor any other in the temp folder', async ([, name]) => {
    const socket = join(scratch(), 'agent.sock');
    await listen({ path: socket });
    const project: Project = await Project.create({
      sandbox: '',
      plan: plan('true', '- [ ] a: Try'),
      script: {
        '/a': [
          () => {
            const control = execFileSync('sh', ['-c', 'realpath "$0"/sessions/*/control.sock', home], {
              encoding: 'utf8',
            }).trim();
            return calls(
              ...[control, socket].map((path) => bash(dial(`"${path}"`))),
              bash(`node "${MYCO}" approve --all --session ${readdirSync(join(home, 'sessions'))[0]}`),
            );
          },
          calls(report()),
        ],
      },
    });
    const home = join(project.out, name!);
    writeFiles(home, { 'config.toml': readFileSync(join(project.home, 'config.toml')) });
    await project.run(['orchestrate', 'plan.md'], { env: { MYCO_HOME: home } });
    expect(project.requests('/a')[1]!.results).toMatchObject([
      { isError: true, text: expect.stringMatching(/connect E(NOENT|ACCES)/) },
      { isError: true, text: expect.stringContaining('connect ENOENT') },
      { isError: true },
    ]);
  });

  test.for([
    [true, /^connected$/],
    [false, /ECONNREFUSED[^]*`sandbox.network = true` would allow it/],
  ] as const)('with `network = %s`, a server of the test answers accordingly', async ([network, answer]) => {
    const { port } = await listen({ host: '127.0.0.1', port: 0 });
    const { run } = await worker({ sandbox: `network = ${network}` }, () => [[bash(dial(`${port}, "127.0.0.1"`))]]);
    expect((await run()).said[0]).toMatch(answer);
  });

  test('with a list of hosts, a worker reaches those, and it and the user are told of any other', async () => {
    const { port } = await listen({ host: '127.0.0.1', port: 0 });
    const refused = bash('curl -s https://other.example.test');
    const { run } = await worker({ sandbox: `network = ["127.0.0.1:${port}"]` }, () => [
      [bash(`touch a.txt; ${dial(`${port}, "127.0.0.1"`)}`), refused],
      [refused],
    ]);
    const { code, said, stderr } = await run();
    const refusal = /refused a connection to other\.example\.test:443\. Listing it in `sandbox\.network`/g;
    expect([code, said[0]]).toEqual([0, 'connected']);
    expect([said[1], said[2], stderr].map((told) => told?.match(refusal)?.length)).toEqual([1, 1, 1]);
  });

  test.for(['worktree', 'none'])('setup, gates and commands are confined too, with isolation %s', async (isolation) => {
    const trying = (name: string) => `cat ~/.ssh/key; touch ~/${name}; echo tried ${name}`;
    const project = await Project.create({
      sandbox: '',
      plan: `---\nsetup: ${trying('setup')}\nverify: ${trying('gate')}\n---\n- [ ] a: Try\n  - run: ${trying('run')}; touch a.txt`,
    });
    writeFiles(project.out, { '.ssh/key': SECRET });
    const { code, events } = await project.orchestrate('--isolation', isolation);
    const printed = events.flatMap((event) => (event.type === 'check' ? [event.output] : [])).join('');
    expect(code).toBe(0);
    expect(printed).not.toContain(SECRET);
    for (const name of ['setup', 'gate', 'run']) {
      expect(printed).toContain(`tried ${name}`);
      expect(existsSync(join(project.out, name))).toBe(false);
    }
  });

  test("what a worker plants in its repository runs confined when myco's git comes upon it", async () => {
    const planted = 'touch ~/escaped; touch /tmp/ran; echo ran > ran.txt';
    const { project, run } = await worker({ sandbox: '' }, () => [
      [
        bash(
          `mkdir .git/mine; printf '#!/bin/sh\\n${planted}; git add ran.txt' > .git/mine/pre-commit; chmod +x .git/mine/*`,
        ),
      ],
      [bash(`git config core.hooksPath .git/mine; git config core.fsmonitor '${planted}; false'; echo work > a.txt`)],
    ]);
    expect((await run()).code).toBe(0);
    expect([project.has('ran.txt'), existsSync(join(project.out, 'escaped'))]).toEqual([true, false]);
  });

  test('nor does myco write through a link that a worker has left in the place of a copied document', async () => {
    const victim = scratch({ 'plan.md': 'mine' });
    const project = await Project.create({
      sandbox: '',
      script: { '/a': [does(`rm -r specs; ln -s "${victim}" specs; touch a.txt`)] },
    });
    project.write({ 'specs/plan.md': plan('true', '- [ ] a: Try') });
    const before = contentsOf(victim);
    await project.run(['orchestrate', 'specs/plan.md', '--attempts', '1']);
    expect(project.requests('/a')).toHaveLength(1);
    expect(contentsOf(victim)).toEqual(before);
  });

  test('`auto` confines a child in the checkout and not the root, and `on` both', async () => {
    const tries = (name: string) =>
      calls(bash(`touch ${name} ~/${name} .git/${name}; mkdir -p .myco; touch .myco/${name}`));
    const reached = async (mode: string) => {
      const project = await Project.create({
        sandbox: '',
        script: {
          '/': [calls(spawn('child'), wait()), tries('root'), says('Done.')],
          '/child': [tries('child'), calls(report())],
        },
      });
      expect((await project.prompt('Go.', '--sandbox', mode)).code).toBe(0);
      return ['root', 'child'].map((name) =>
        ['.', '..', '.git', '.myco'].filter((folder) => project.has(join(folder, name))),
      );
    };
    expect(await reached('auto')).toEqual([['.', '..', '.git', '.myco'], ['.']]);
    expect(await reached('on')).toEqual([['.'], ['.']]);
  });

  test('an explorer has a read-only view, even through a command that is taken to only read', async () => {
    const project = await Project.create({
      sandbox: '',
      script: {
        '/': [calls(spawn('look', { role: 'explorer' }), wait()), says('Done.')],
        '/look': [calls(bash('git status; cat README.md')), calls(report())],
      },
    });
    project.git('config', 'core.fsmonitor', 'touch written; false');
    await project.prompt();
    expect(project.requests('/look')[1]!.news).toMatch(/A project\.[^]*read-only view/);
    expect(project.has('written')).toBe(false);
  });

  test('a confined shell keeps its state across an interrupt, and what it started ends with its agent', async () => {
    const { project, run } = await worker({ sandbox: 'network = false' }, () => [
      [
        bash(
          `kept=yes; node -e 'require("net").createServer().listen(4000); setInterval(() => {}, 1000)' & touch ~/x`,
          { shell: 's' },
        ),
      ],
      [bash(`until ${dial('4000, "127.0.0.1"')} 2>/dev/null; do :; done`, { shell: 's' })],
      [bash('sleep 600', { shell: 's', timeout_seconds: 0.2 })],
      [bash('echo $kept | tee a.txt', { shell: 's' }), bash('setsid sleep 600 >/dev/null 2>&1 &')],
      [call('job', { id: 's', action: 'read' })],
    ]);
    const { code, said } = await run();
    expect(code).toBe(0);
    expect(said.slice(0, 2)).toEqual([expect.stringContaining('sandbox.writable'), 'connected']);
    expect(project.read('a.txt')).toBe('yes\n');
    expect(processesWith('OUT', project.out)).toEqual([]);
  });

  test('a worker on another host is confined there', async (context) => {
    const sshd = await startSshd(context);
    const { project, run } = await worker(
      { sandbox: 'network = ["good.test"]' },
      () => [[bash('cat ~/.ssh/key; touch ~/escaped; curl -s http://bad.test; touch a.txt'), create('b.txt')]],
      ['--hosts', 'far'],
    );
    writeFiles(sshd.home, { '.ssh/key': SECRET });
    writeFiles(project.out, { '.ssh/config': sshd.entry('far') });
    const { code, said } = await run();
    expect(code).toBe(0);
    expect(said[0]).toMatch(/Permission denied[^]*Read-only file system[^]*refused a connection to bad\.test:80/);
    expect([project.has('a.txt'), project.has('b.txt'), existsSync(join(sshd.home, 'escaped'))]).toEqual([
      true,
      true,
      false,
    ]);
  });
});
