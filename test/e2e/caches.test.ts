import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, expect, test } from 'vitest';
import { needs } from '../support/processes.ts';
import { Project } from '../support/project.ts';
import { contentsOf, writeFiles, type Files } from '../support/scratch.ts';

beforeEach((context) => needs('bwrap', context));

/** A project with the default sandbox, whose user has these files in their home folder. */
async function userWith(files: Files, sandbox = '') {
  const project = await Project.create({ sandbox });
  writeFiles(project.out, files);
  let runs = 0;
  /** Runs the lines as one task, and gives what they printed. The first that fails ends it. */
  const run = async (...lines: string[]): Promise<string> => {
    project.commit({ 'tool.sh': `set -eu\nput() { mkdir -p "\${1%/*}"; echo new > "$1"; }\n${lines.join('\n')}` });
    project.write({ 'plan.md': `- [ ] t${++runs}: Try\n  - run: sh tool.sh` });
    const { code, events } = await project.orchestrate();
    const printed = events.flatMap((event) => (event.type === 'check' ? [event.output] : [])).join('');
    expect(code, printed).toBe(0);
    return printed.trim();
  };
  return { home: project.out, run };
}

test('on a new home folder, known and unknown tools have caches, which last', async () => {
  const { home, run } = await userWith({});
  const places = `$HOME/.cache/unknown $XDG_CACHE_HOME/unknown $PRE_COMMIT_HOME $npm_config_cache/_npx $PNPM_HOME/.tools
    $COREPACK_HOME $UV_PYTHON_INSTALL_DIR $POETRY_CACHE_DIR/virtualenvs $GOCACHE $GOPATH/pkg/mod $CARGO_HOME $GEM_HOME
    $MAVEN_USER_HOME/wrapper $GRADLE_USER_HOME $CYPRESS_CACHE_FOLDER`.split(/\s+/);
  await run(...places.map((place) => `put "${place}/file"`));
  await run(...places.map((place) => `grep new "${place}/file"`));
  expect(contentsOf(join(home, '.cache'))).toEqual({});
});

test("the user's package caches are shared, their downloads are found, and their installs do not change", async () => {
  const installs = [
    '.cache/pypoetry/virtualenvs/app/bin/python',
    '.cache/ms-playwright/chromium-1/chrome',
    '.cache/unknown/program',
    '.cache/prompt.zsh',
    '.npm/_npx/1/program',
    '.cargo/config.toml',
    '.gradle/gradle.properties',
  ];
  const shared = ['.npm/_cacache/a', '.cache/pypoetry/artifacts/a', '.cache/pip/a', '.local/share/pnpm/store/a'];
  const { home, run } = await userWith(Object.fromEntries([...installs, ...shared].map((path) => [path, 'old\n'])));
  const printed = await run(
    'cat "$PLAYWRIGHT_BROWSERS_PATH/chromium-1/chrome" ~/.cache/unknown/program "$GRADLE_USER_HOME/gradle.properties"',
    'for cache in "$npm_config_cache/_cacache" "$POETRY_CACHE_DIR/artifacts" "$PIP_CACHE_DIR" "$PNPM_HOME/store"',
    'do put "$cache/a"; done',
    'put "$PLAYWRIGHT_BROWSERS_PATH/chromium-2/chrome"; put "$XDG_CACHE_HOME/unknown/program"',
    'put "$npm_config_cache/_npx/1/program"; put ~/.cargo/.package-cache; put ~/.cargo/registry/a',
    'exec 2> /dev/null',
    ...installs.map((path) => `(put ~/${path}) || true`),
    '(put "$PLAYWRIGHT_BROWSERS_PATH/chromium-1/chrome") || true',
  );
  const read = (path: string) => readFileSync(join(home, path), 'utf8');
  expect(printed).toBe('old\nold\nold');
  expect(installs.filter((path) => read(path) !== 'old\n')).toEqual([]);
  expect(shared.filter((path) => read(path) !== 'new\n')).toEqual([]);

  rmSync(join(home, '.npm'), { recursive: true });
  await run('put "$npm_config_cache/_cacache/a"');
});

test("a cache that `writable` lists is the user's own, by either name", async () => {
  const { home, run } = await userWith({}, 'writable = ["~/.cache/bazel"]');
  await run('put ~/.cache/bazel/a; put "$XDG_CACHE_HOME/bazel/b"');
  expect(Object.keys(contentsOf(join(home, '.cache/bazel')))).toEqual(['a', 'b']);
});

test("a link left in the place of a cache leads neither myco nor the next command to the user's files", async () => {
  const { home, run } = await userWith({ '.npm/_cacache/a': '', 'documents/a': '' });
  await run('rm -r "$npm_config_cache"; ln -s ~/documents "$npm_config_cache"');
  await run('if touch "$npm_config_cache/b"; then exit 1; fi');
  expect(existsSync(join(home, 'documents/_cacache'))).toBe(false);
});
