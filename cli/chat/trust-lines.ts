/* What `/trust` prints. Nothing is cut, and a field with no wording of its own is shown as it is written. */
import { shellWord, type Setting } from '../../src/internal.ts';
import { paint, revealControls, wrapWithBullet } from './style.ts';

/** Lists the settings by file. The path of a file inside `folder` is shown relative to it. */
export function trustLines(settings: Setting[], folder: string, width: number): string[] {
  const fileOf = ({ source }: Setting): string => source.replace(/:\d+$/, '');
  return [...new Set(settings.map(fileOf))].flatMap((file) => {
    const name = file.startsWith(`${folder}/`) ? file.slice(folder.length + 1) : file;
    const items = settings.filter((setting) => fileOf(setting) === file).flatMap(itemsOf);
    return [
      ...wrapWithBullet(paint('yellow', '?'), paint('bold', revealControls(name)), width),
      ...items.flatMap((item) => wrapWithBullet('  -', revealControls(item), width, '    ')),
    ];
  });
}

function itemsOf({ key, value }: Setting): string[] {
  const [table, ...rest] = key.split('.');
  const name = rest.join('.');
  if (table === 'hooks') return listOf(value).map((hook) => `hook ${name}${hookWords(hook)}`);
  if (table === 'mcp') return [`server ${name}: ${serverWords(value)}`];
  if (key === 'permissions.allow') return [`allow: ${listOf(value).join(', ')}`];
  if (key === 'runs') return listOf(value).map((command) => `runs: ${String(command)}`);
  return [key === 'env' ? `variables: ${assignmentsOf(value).join(' ')}` : `${key} = ${JSON.stringify(value)}`];
}

function hookWords(hook: unknown): string {
  const { command, matcher, tools = matcher ?? [] } = fieldsOf(hook);
  const subjects = listOf(tools).join(', ');
  return `${subjects && ` (${subjects})`}: ${String(command)}`;
}

function serverWords(server: unknown): string {
  const { command = [], args = [], env, url = [], timeout_seconds: _, enabled, ...others } = fieldsOf(server);
  const program = [command, args].flat().map((word) => shellWord(String(word)));
  const more = Object.entries(others).flatMap(([name, value]) =>
    value === undefined || JSON.stringify(value) === '{}' ? [] : `${name} = ${JSON.stringify(value)}`,
  );
  const launch = [...assignmentsOf(env), ...program, ...listOf(url)].join(' ');
  return [launch, ...more, enabled === false && 'disabled'].filter(Boolean).join(', ');
}

function assignmentsOf(variables: unknown): string[] {
  return Object.entries(fieldsOf(variables)).map(([name, value]) => `${name}=${shellWord(String(value))}`);
}

function fieldsOf(table: unknown): Record<string, unknown> {
  return Object.fromEntries(Object.entries(table ?? {}));
}

function listOf(value: unknown): unknown[] {
  return [value].flat();
}
