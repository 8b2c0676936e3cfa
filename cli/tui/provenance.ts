import { plural, type Author, type Provenance } from '../../src/internal.ts';
import { EVIDENCE_LABELS, STAGE_LABELS } from '../wording.ts';
import { terminalOf, wrapped, type Terminal } from './columns.ts';
import { EVIDENCE_STYLES } from './evidence-lines.ts';
import { duration } from './format-numbers.ts';
import { oneLine, printable } from './text.ts';

const LABEL_COLUMNS = 11;
const OUTCOME_COLUMNS = 13;
const MAX_LINE_CHARS = 160;

type TaskProvenance = Extract<Provenance, { origin: 'task' }>;

/** What `myco why` prints. */
export function provenanceText(provenance: Provenance, terminal: Terminal = terminalOf(process.stdout)): string {
  const { paint } = terminal;
  const width = terminal.width - LABEL_COLUMNS;
  const { file, line, text } = provenance;
  const heading = `${paint('bold', oneLine(`${file}:${line}`))}  ${oneLine(text, MAX_LINE_CHARS)}`;
  if (provenance.origin !== 'task') return `${heading}\n\n${oneLine(answerWithoutTask(provenance))}`;
  const field = (label: string, lines: string[]): string[] =>
    lines.map(
      (line, index) =>
        (index === 0 ? paint('dim', label.padEnd(LABEL_COLUMNS)) : line && ' '.repeat(LABEL_COLUMNS)) + line,
    );
  const fields = taskFields(provenance).flatMap(([label, words]) => {
    const text = printable(words ?? '').trim();
    return text ? field(label, wrapped(text, width)) : [];
  });
  return [heading, '', ...fields, ...field('Evidence', describeEvidence(provenance, { paint, width }))].join('\n');
}

function describeEvidence({ evidence }: TaskProvenance, { paint, width }: Terminal): string[] {
  return evidence.flatMap(({ check, outcome, detail }) => {
    const label = paint(EVIDENCE_STYLES[outcome], EVIDENCE_LABELS[outcome].padEnd(OUTCOME_COLUMNS));
    return wrapped(oneLine(`${check}: ${detail}`), width - OUTCOME_COLUMNS, '  ').map(
      (line, index) => (index === 0 ? label : ' '.repeat(OUTCOME_COLUMNS)) + line,
    );
  });
}

function answerWithoutTask(provenance: Exclude<Provenance, TaskProvenance>): string {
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

function taskFields(provenance: TaskProvenance): [label: string, words: string | null][] {
  const { task, title, session, attempts, run, agent, editor, steering, summary } = provenance;
  return [
    ['Task', `${task}: ${title}`],
    ['Session', `${session}, ${plural(attempts, 'attempt')}`],
    ['Commit', describeCommit(provenance)],
    ['Agent', run === null ? describeAuthor(agent) : `None: the task ran \`${run}\``],
    ['Brief', agent.brief],
    ['Edited by', editor && `${describeAuthor(editor)}, which was asked:\n${editor.brief}`],
    ['Steering', steering.map((steer) => `To ${steer.agent}: ${steer.text}`).join('\n') || 'None'],
    ['Report', summary],
    ['Gates', describeGates(provenance)],
  ];
}

function describeAuthor({ path, role, model }: Author): string {
  return `${path} (${role}, ${model ?? 'no model was called'})`;
}

function describeCommit({ commit, mark: taskCommit, mergedAs }: TaskProvenance): string {
  const merge = taskCommit === commit.id ? '' : `, merged by ${taskCommit.slice(0, 7)}`;
  const rewrite =
    taskCommit === mergedAs ? '' : '\nThis is not the commit that myco made, so what was gated may differ.';
  return `${commit.id.slice(0, 7)} ${commit.subject}${merge}${rewrite}`;
}

function describeGates({ gates, gated, agent }: TaskProvenance): string {
  const lines = gates.map(({ task, stage, command, seconds }) => {
    const whose = task === agent.path ? '' : `As part of ${task.slice(1)}: `;
    return `${whose}\`${command}\` passed ${STAGE_LABELS[stage]} (${duration(seconds)})`;
  });
  return [...(gated ? [] : ['The task had no gate']), ...lines].join('\n') || 'None is on record';
}
