import { isMap, isNode, isScalar, isSeq } from 'yaml';
import * as z from 'zod';
import { paragraphs } from '../../core/text.ts';
import { closestName } from '../closest-name.ts';
import { meansNoGate } from '../fields.ts';
import { splitList, type Locate } from '../front-matter.ts';
import { inListedOrder, linkInOrder } from '../link-tasks.ts';
import { optionalByStatus, optionalByTitle } from '../optional-tasks.ts';
import { pathsIn } from '../paths-in-text.ts';
import { NO_GATE, type DoneMark } from '../plan.ts';
import { newParsedTask, type ParsedTask, type PlanSource, type ReaderResult } from '../reader.ts';
import { saysDone } from '../vocabulary.ts';
import { listTasks, workBoxes } from './checklist.ts';

const todoSchema = z.object({
  id: z.string().optional(),
  content: z.string().trim().min(1),
  status: z.string().default(''),
  dependencies: z.union([z.array(z.string()), z.string().transform(splitList)]).default([]),
  verify: z.string().default(''),
});
const TODO_KEYS = Object.keys(todoSchema.shape);

/** Reads a Cursor plan, whose tasks are the `todos` of its front matter. Every worker gets the body as context. */
export function readCursor(source: PlanSource): ReaderResult | undefined {
  const { yaml } = source.frontMatter;
  const todos = entryOf(yaml?.map, 'todos');
  if (!yaml || !isSeq(todos) || todos.items.length === 0) return undefined;
  const tasks = todos.items.flatMap((todo) => taskFromTodo(todo, yaml.locate, source) ?? []);
  if (tasks.length === 0) return undefined;
  if (tasks.every(({ references }) => references.length === 0)) linkInOrder(tasks);
  const context = paragraphs(textOf(entryOf(yaml.map, 'overview')), source.outline.lines.join('\n').trim());
  return { dialect: 'cursor', tasks, statesOrder: true, context };
}

/** Reads an older Cursor `*.plan.md`, which has no front matter and ends with checkboxes under "To-dos". */
export function readCursorList(source: PlanSource): ReaderResult | undefined {
  const boxes = source.file.endsWith('.plan.md') ? workBoxes(source) : [];
  const todos = boxes.filter(({ section }) => /^to-dos$/i.test(section.title));
  return inListedOrder('cursor', listTasks(todos, source));
}

function taskFromTodo(node: unknown, locate: Locate, { outline, diagnostics }: PlanSource): ParsedTask | undefined {
  const { line } = locate((isNode(node) && node.range?.[0]) || 0);
  const entries = TODO_KEYS.map((key) => {
    const value = entryOf(node, key);
    return [key, (isNode(value) && (value.toJSON() as unknown)) || undefined] as const;
  });
  const { data } = todoSchema.safeParse(isScalar(node) ? { content: node.value } : Object.fromEntries(entries));
  if (!data) {
    diagnostics.warn(line, 'this todo has no `content`, or a field of the wrong shape, so it will not be run.');
    return undefined;
  }
  for (const key of isMap(node) ? node.items.flatMap((pair) => textOf(pair.key) ?? []) : []) {
    const meant = /^(?:dep|after$|blocked)/i.test(key) ? 'dependencies' : closestName(key, TODO_KEYS);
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
    optionalReason: optionalByStatus(status) ?? optionalByTitle(title),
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
