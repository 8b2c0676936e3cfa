import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { exitCodeOfError, exitCodeOfRun } from '../../cli/exit-codes.ts';
import { MycoError, type ErrorCode, type Result } from '../../src/index.ts';
import { FORMAT_VERSION } from '../../src/rollout/records.ts';
import { Project } from '../support/project.ts';
import { calls, report, says, spawn, wait } from '../support/replies.ts';
import { recordsIn } from '../support/rollout.ts';
import { helpOfEveryCommand } from './help-text.ts';
import { expectPromised } from './promised.ts';
import { TypeLines } from './type-lines.ts';

/* Compares the public interface with the lists in `promised/`. */

const REPOSITORY = resolve(import.meta.dirname, '../..');
const types = new TypeLines(REPOSITORY);
afterAll(() => types.close());
const exportedTypes = types.ofExportedTypes();

/** The strings that a type of the package, or a member of one, can be. */
function stringsOf(path: string): string[] {
  return exportedTypes.flatMap((line) => (line.startsWith(`${path}: "`) ? line.slice(path.length + 3, -1) : []));
}

test('the package keeps its entry points, and its values and types with their members', async () => {
  const manifest = JSON.parse(readFileSync(join(REPOSITORY, 'package.json'), 'utf8')) as Record<string, object>;
  const built = (await import(join(REPOSITORY, 'dist/index.js'))) as object;
  expectPromised('library', [
    ...['bin', 'exports'].flatMap((field) =>
      Object.keys(manifest[field]!).map((key) => `package.json ${field} ${key}`),
    ),
    ...Object.keys(built).flatMap((name) => types.ofExportedValue(name)),
    ...exportedTypes,
  ]);
});

test('the commands keep their arguments and flags, and their examples use only those', async () => {
  const helps = await helpOfEveryCommand();
  expectPromised(
    'commands',
    helps.flatMap(({ command, parameters, flags, choices }) => [
      command,
      ...parameters.map((parameter, index) => `${command} argument ${index + 1}: ${parameter}`),
      ...flags.map(({ name, takesValue }) => `${command} ${name}${takesValue ? ' VALUE' : ''}`),
      ...choices.map(({ name, values }) => `${command} ${name}: ${values.join(' | ')}`),
    ]),
  );
  for (const { command, flags, examples } of helps) {
    expect(examples).toContain(command);
    const names = flags.map(({ name }) => name);
    for (const flag of examples.match(/(?<= )--?[a-z][\w-]*/g) ?? []) expect(names, command).toContain(flag);
  }
});

test('the commands keep the JSON that they print', () => {
  expectPromised('json', types.ofArgumentsTo('printJson'));
});

test('the config keeps its keys', () => {
  expectPromised('config', types.ofInternalType('Config', 'config'));
});

test('the rollout keeps its records and their keys', () => {
  expectPromised('records', types.ofInternalType('RolloutRecord', 'record'));
});

/** A digest of the types of the records in each version of the format. Add a line for a new version, and never change one. */
const FORMAT_DIGESTS: Record<number, string> = {
  1: '999714bd31e1a02a',
  2: '08010ec44e5a2f40',
};

test('the records do not change unless the version of the format does', () => {
  const shared = exportedTypes.filter((line) => /^(ErrorCode|ErrorInfo|Usage)\b/.test(line));
  const lines = [...new Set([...types.ofInternalType('RolloutRecord', 'record'), ...shared])].toSorted();
  const digest = createHash('sha256').update(lines.join('\n')).digest('hex').slice(0, 16);
  const advice = 'The records have changed. Raise FORMAT_VERSION and add its digest, as docs/rollout.md says';
  expect(digest, advice).toBe(FORMAT_DIGESTS[FORMAT_VERSION]);
});

test('the control socket keeps its methods', () => {
  expectPromised('control-socket', types.ofInternalType('Control', 'control'));
});

test('errors, endings and signals keep their exit codes', () => {
  const codes = stringsOf('ErrorCode') as ErrorCode[];
  const statuses = stringsOf('Result<result>.status') as Result['status'][];
  expectPromised('exit-codes', [
    ...codes.map((code) => `error ${code}: ${exitCodeOfError(new MycoError(code, ''))}`),
    ...statuses.map((status) => `status ${status}: ${exitCodeOfRun(status, undefined)}`),
    ...(['SIGHUP', 'SIGINT', 'SIGTERM'] as const).map(
      (signal) => `signal ${signal}: ${exitCodeOfRun('cancelled', signal)}`,
    ),
  ]);
});

test('the tools keep their names and arguments', async () => {
  const project = await Project.create({
    files: { '.myco/skills/tidy/SKILL.md': '---\nname: tidy\ndescription: Tidies up.\n---\nTidy up.\n' },
    script: { '/': [calls(spawn('child'), wait()), says('Done.')], '/child': [calls(report())] },
  });
  await project.prompt();
  const records = await recordsIn(project.sessions()[0]!);
  const tools = records.flatMap((record) => (record.type === 'prefix' ? record.tools : []));
  expectPromised(
    'tools',
    tools.flatMap(({ name, parameters }) => {
      const { properties = {} } = parameters as { properties?: Record<string, { enum?: string[] }> };
      const lines = Object.entries(properties).map(
        ([key, schema]) => `${name}.${key}${schema.enum ? `: ${schema.enum.join(' | ')}` : ''}`,
      );
      return [name, ...lines];
    }),
  );
});
