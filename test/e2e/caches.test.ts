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

test("the user's downloads are found, and nothing that they would run can be changed", async () => {
  const kept =
    `.cache/pypoetry/virtualenvs/app/bin/python .cache/pypoetry/artifacts/a .cache/ms-playwright/chromium-1/chrome
    .cache/unknown/program .cache/prompt.zsh .cache/pip/wheels/a .cache/uv/archive-v0/a .cache/go-build/a .cache/yarn/a
    .npm/_npx/1/program .npm/_cacache/index-v5/a .local/share/pnpm/store/a .bun/install/cache/a .yarn/berry/a
    .cargo/config.toml .cargo/registry/src/a .cargo/registry/cache/index/a.crate go/pkg/mod/cache/download/a
    .gradle/gradle.properties .gradle/caches/modules-2/a .m2/repository/a .nuget/packages/a`.split(/\s+/);
  const checked = '.npm/_cacache/content-v2/a';
  const { home, run } = await userWith(Object.fromEntries([...kept, checked].map((path) => [path, 'old\n'])));
  const printed = await run(
    'cat "$PLAYWRIGHT_BROWSERS_PATH/chromium-1/chrome" ~/.cache/unknown/program "$GRADLE_USER_HOME/gradle.properties"',
    'source=${GOPROXY%%,*}; cat "${source#file://}/a" "${MAVEN_OPTS##*tail=}/a" "$GRADLE_RO_DEP_CACHE/modules-2/a"',
    'cat "$NUGET_FALLBACK_PACKAGES/a" "$CARGO_HOME/registry/cache/index/a.crate"',
    'for cache in "$npm_config_cache/_cacache/content-v2" "$npm_config_cache/_cacache/index-v5" "$POETRY_CACHE_DIR/artifacts" \\',
    '  "$PIP_CACHE_DIR/wheels" "$PNPM_HOME/store" "$UV_CACHE_DIR/archive-v0" "$GOCACHE" "$CARGO_HOME/registry/src"',
    'do put "$cache/a"; done',
    'put "$PLAYWRIGHT_BROWSERS_PATH/chromium-2/chrome"; put "$XDG_CACHE_HOME/unknown/program"',
    'put "$npm_config_cache/_npx/1/program"',
    'exec 2> /dev/null',
    ...kept.map((path) => `(put ~/${path}) || true`),
    '(put "$PLAYWRIGHT_BROWSERS_PATH/chromium-1/chrome") || true',
  );
  const read = (path: string) => readFileSync(join(home, path), 'utf8');
  expect(printed.split('\n')).toEqual(Array(8).fill('old'));
  expect([...kept, checked].filter((path) => read(path) !== 'old\n')).toEqual([checked]);

  rmSync(join(home, '.npm'), { recursive: true });
  await run('put "$npm_config_cache/_cacache/content-v2/a"');
});

test("a cache that `writable` lists is the user's own, by either name", async () => {
  const { home, run } = await userWith({}, 'writable = ["~/.cache/bazel"]');
  await run('put ~/.cache/bazel/a; put "$XDG_CACHE_HOME/bazel/b"');
  expect(Object.keys(contentsOf(join(home, '.cache/bazel')))).toEqual(['a', 'b']);
});

test("a link left in the place of a cache leads neither myco nor the next command to the user's files", async () => {
  const { home, run } = await userWith({ '.npm/_cacache/content-v2/a': '', 'documents/a': '' });
  await run('rm -r "$npm_config_cache"; ln -s ~/documents "$npm_config_cache"');
  await run('if touch "$npm_config_cache/b"; then exit 1; fi');
  expect(existsSync(join(home, 'documents/_cacache'))).toBe(false);
});
