import { encodingOf, type Encoding } from '../core/encoding.ts';
import type { DoneMark, Plan } from './plan.ts';

const LF = 0x0a;
const CR = 0x0d;

/** Returns the plan file with the tasks `ids` marked done, or open. Every other byte stays as it was. */
export function withTasksMarked(bytes: Uint8Array, plan: Plan, ids: ReadonlySet<string>, done: boolean): Buffer {
  const changed = plan.tasks.filter((task) => ids.has(task.id) && task.done !== done);
  const changedIds = new Set(changed.map(({ id }) => id));
  const finished = new Set(plan.tasks.filter((task) => (ids.has(task.id) ? done : task.done)).map(({ id }) => id));
  const groups = plan.groups.filter(
    ({ subtasks }) => subtasks.some((id) => changedIds.has(id)) && subtasks.every((id) => finished.has(id)) === done,
  );
  const marks = [...changed.flatMap((task) => task.marks), ...groups.map(({ mark }) => mark)];
  const toFlip = marks.filter((mark) => mark.done !== done);
  return flip(Buffer.from(bytes), toFlip);
}

/** Flips each mark by splicing bytes. The file is never re-encoded, since it may hold bytes that are not valid text. */
function flip(bytes: Buffer, marks: DoneMark[]): Buffer {
  const encoding = encodingOf(bytes);
  const starts = lineStarts(bytes, encoding);
  const parts: Buffer[] = [];
  let copied = 0;
  for (const { line, column, length, opposite } of marks.toSorted((a, b) => a.line - b.line || a.column - b.column)) {
    const start = starts[line - 1] ?? 0;
    const offsetOf = (at: number): number =>
      start + (encoding === 'utf-8' ? utf8Offset(bytes.subarray(start, starts[line]), at) : 2 * at);
    parts.push(bytes.subarray(copied, offsetOf(column)), encode(opposite, encoding));
    copied = offsetOf(column + length);
  }
  return Buffer.concat([...parts, bytes.subarray(copied)]);
}

function lineStarts(bytes: Buffer, encoding: Encoding): number[] {
  const width = encoding === 'utf-8' ? 1 : 2;
  const unitAt = (at: number): number =>
    encoding === 'utf-16be' ? bytes.readUIntBE(at, width) : bytes.readUIntLE(at, width);
  const byteOrderMark = encode('\ufeff', encoding);
  const starts = [byteOrderMark.equals(bytes.subarray(0, byteOrderMark.length)) ? byteOrderMark.length : 0];
  for (let at = 0; at + 2 * width <= bytes.length; at += width) {
    const unit = unitAt(at);
    if (unit === LF || (unit === CR && unitAt(at + width) !== LF)) starts.push(at + width);
  }
  return starts;
}

/** A column's byte offset. Invalid bytes decode to another length, so the count is corrected at each ASCII byte. */
function utf8Offset(line: Buffer, column: number): number {
  let offset = 0;
  for (const character of line.toString().slice(0, column)) {
    const code = character.charCodeAt(0);
    if (code < 0x80) offset = line.indexOf(code, offset) + 1;
    else offset += character === '\ufffd' ? 1 : Buffer.byteLength(character);
  }
  return offset;
}

function encode(text: string, encoding: Encoding): Buffer {
  if (encoding === 'utf-8') return Buffer.from(text);
  return encoding === 'utf-16le' ? Buffer.from(text, 'utf16le') : Buffer.from(text, 'utf16le').swap16();
}
