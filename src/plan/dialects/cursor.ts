import { isMap, isNode, isScalar, isSeq } from 'yaml';
import * as z from 'zod';
import { paragraphs } from '../../core/text.ts';
import { asideOfStatus, asideOfTitle } from '../optional-tasks.ts';
import { newParsedTask, type ParsedTask, type Reading, type Source } from '../reader.ts';
import { meansNoGate } from '../fields.ts';
import { splitList, type Locate } from '../front-matter.ts';
import { nearName } from '../near-name.ts';
import { pathsIn } from '../paths.ts';
import { NO_GATE, type DoneMark } from '../plan.ts';
import { linkInOrder } from '../stages.ts';
import { saysDone } from '../vocabulary.ts';
import { listTasks, workBoxes } from './checklist.ts';

const todoSchema = z.object({
  id: z.string().optional(),
  content: z.string().trim().min(1),
  status: z.string().default(''),
  dependencies: z.union([z.array(z.string()), z.string().transform(splitList)]).default([]),
  verify: z.string().default(''),
});

/** Front matter with `todos`. The body holds the detail, and every worker gets it. */
export function readCursor(source: Source): Reading | undefined {
  const { yaml } = source.frontMatter;
  const todos = entryOf(yaml?.map, 'todos');
  if (!yaml || !isSeq(todos) || todos.items.length === 0) return undefined;
  const drafts = todos.items.flatMap((todo) => readTodo(todo, yaml.locate, source) ?? []);
  if (drafts.length === 0) return undefined;
  if (drafts.every(({ references }) => references.length === 0)) linkInOrder(drafts);
  const body = source.outline.lines.join('\n').trim();
  return {
    dialect: 'cursor',
    drafts,
    statesOrder: true,
    context: paragraphs(textOf(entryOf(yaml.map, 'overview')), body),
  };
}

/** Older plans have no front matter, and end with their todos as checkboxes. */
export function readCursorList(source: Source): Reading | undefined {
  const boxes = source.file.endsWith('.plan.md') ? workBoxes(source) : [];
  const todos = boxes.filter(({ section }) => /^to-dos$/i.test(section.title));
  if (todos.length === 0) return undefined;
  const drafts = listTasks(todos, source);
  linkInOrder(drafts);
  return { dialect: 'cursor', drafts };
}

function readTodo(node: unknown, locate: Locate, { outline, diagnostics }: Source): ParsedTask | undefined {
  const { line } = locate((isNode(node) && node.range?.[0]) || 0);
  const entries = Object.keys(todoSchema.shape).map((key) => {
    const value = entryOf(node, key);
    return [key, (isNode(value) && (value.toJSON() as unknown)) || undefined] as const;
  });
  const { data } = todoSchema.safeParse(isScalar(node) ? { content: node.value } : Object.fromEntries(entries));
  if (!data) {
    diagnostics.warn(line, 'this todo has no `content`, or a field of the wrong shape, so it will not be run.');
    return undefined;
  }
  for (const key of isMap(node) ? node.items.flatMap((pair) => textOf(pair.key) ?? []) : []) {
    const meant = /^(?:dep|after$|blocked)/i.test(key) ? 'dependencies' : nearName(key, Object.keys(todoSchema.shape));
    if (meant && meant !== key.toLowerCase()) diagnostics.warn(line, `"${key}" is ignored. Was "${meant}" meant?`);
  }
  const { id, content, status, dependencies, verify } = data;
  const [title = '', ...rest] = content.split('\n');
  return newParsedTask({
    start: line - 1,
    end: line,
    section: outline.root,
    id,
    title,
    body: rest.join('\n').trim(),
    done: saysDone(status),
    marks: statusMarks(entryOf(node, 'status'), locate),
    aside: asideOfStatus(status) ?? asideOfTitle(title),
    files: pathsIn([title, ...rest]),
    references: dependencies.map((text) => ({ text, line, exact: true })),
    verify: meansNoGate(verify) ? NO_GATE : verify || undefined,
  });
}

function statusMarks(node: unknown, locate: Locate): DoneMark[] {
  const status = textOf(node);
  if (!status || !isScalar(node) || !node.range) return [];
  const quote = node.type === 'PLAIN' ? 0 : 1;
  if (node.range[1] - node.range[0] !== status.length + 2 * quote) return [];
  const done = saysDone(status);
  return [{ ...locate(node.range[0] + quote), length: status.length, done, opposite: done ? 'pending' : 'completed' }];
}

function entryOf(map: unknown, name: string): unknown {
  return isMap(map) ? map.items.find(({ key }) => textOf(key)?.toLowerCase() === name)?.value : undefined;
}

function textOf(node: unknown): string | undefined {
  return isScalar(node) && typeof node.value === 'string' ? node.value : undefined;
}
