import type { Author, Provenance } from '../../src/internal.ts';
import { plural, STAGES } from '../report-wording.ts';
import { duration } from './figures.ts';
import { oneLine, printable, type Paint } from './text.ts';

const LABEL_COLUMNS = 11;
const LONGEST_LINE = 160;

type Told = Extract<Provenance, { origin: 'task' }>;

export function provenanceText(provenance: Provenance, paint: Paint): string {
  const { file, line, text } = provenance;
  const heading = `${paint('bold', oneLine(`${file}:${line}`))}  ${oneLine(text, LONGEST_LINE)}`;
  if (provenance.origin !== 'task') return `${heading}\n\n${oneLine(plainAnswer(provenance))}`;
  const fields = fieldsOf(provenance).flatMap(([label, words]) => {
    const indented = printable(words ?? '')
      .trim()
      .replace(/\n(?=.)/g, `\n${' '.repeat(LABEL_COLUMNS)}`);
    return indented ? [paint('dim', label.padEnd(LABEL_COLUMNS)) + indented] : [];
  });
  return [heading, '', ...fields].join('\n');
}

function plainAnswer(provenance: Exclude<Provenance, Told>): string {
  if (provenance.origin === 'uncommitted') return 'This line is not committed, so no task is on record for it.';
  const { id, author, subject } = provenance.commit;
  const commit = `commit ${id.slice(0, 7)} by ${author}, "${subject}"`;
  switch (provenance.origin) {
    case 'other':
      return `This line was not written by a myco task. It comes from ${commit}.`;
    case 'unmerged':
      return `This line is a worker's, but myco did not merge it, so no gate vouches for it. It comes from ${commit}.`;
    case 'unrecorded':
      return `Task ${provenance.task} of session ${provenance.session} wrote this line, in ${commit}. The record of that task is not on this machine.`;
  }
}

function fieldsOf(told: Told): [label: string, words: string | null][] {
  const { task, title, session, attempts, run, agent, editor, steering, summary } = told;
  return [
    ['Task', `${task}: ${title}`],
    ['Session', `${session}, ${plural(attempts, 'attempt')}`],
    ['Commit', commitOf(told)],
    ['Agent', run === null ? nameOf(agent) : `None: the task ran \`${run}\``],
    ['Brief', agent.brief],
    ['Edited by', editor && `${nameOf(editor)}, which was asked:\n${editor.brief}`],
    ['Steering', steering.map((steer) => `To ${steer.agent}: ${steer.text}`).join('\n') || 'None'],
    ['Gates', gatesOf(told)],
    ['Report', summary],
  ];
}

function nameOf({ path, role, model }: Author): string {
  return `${path} (${role}, ${model ?? 'no model was called'})`;
}

function commitOf({ commit, mark, mergedAs }: Told): string {
  const merge = mark === commit.id ? '' : `, merged by ${mark.slice(0, 7)}`;
  const rewrite = mark === mergedAs ? '' : '\nThis is not the commit that myco made, so what was gated may differ.';
  return `${commit.id.slice(0, 7)} ${commit.subject}${merge}${rewrite}`;
}

function gatesOf({ gates, gated, agent }: Told): string {
  const lines = gates.map(({ task, stage, command, seconds }) => {
    const whose = task === agent.path ? '' : `As part of ${task.slice(1)}: `;
    return `${whose}\`${command}\` passed ${STAGES[stage]} (${duration(seconds)})`;
  });
  return [...(gated ? [] : ['The task had no gate']), ...lines].join('\n') || 'None is on record';
}
