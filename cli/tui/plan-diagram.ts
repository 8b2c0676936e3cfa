import type { PlanPreview } from '../../src/index.ts';
import { previewState } from './plan-explanation.ts';
import { oneLine } from './text.ts';

const MAX_TITLE_CHARS = 60;
const MAX_ARROWS_BETWEEN_STAGES = 64;
const STYLES = {
  done: 'fill:#d8f0d8,stroke:#5a9e5a,color:#000',
  idle: 'stroke-dasharray:4 4',
  critical: 'stroke-width:3px',
};

/** A plan's task graph as a Mermaid flowchart. Nodes are numbered, since a task id such as `end` is a Mermaid keyword. */
export function planDiagram({ tasks, criticalPath }: PlanPreview): string[] {
  const nodes = new Map(tasks.map(({ id }, index) => [id, `t${index + 1}`]));
  const critical = new Set(criticalPath);
  const boxes = tasks.map((task) => {
    const style = {
      done: 'done',
      'to run': critical.has(task.id) && 'critical',
      'set aside': 'idle',
      'left out': 'idle',
    }[previewState(task)];
    return `${nodes.get(task.id)}["${escapeMermaid(task.id)}: ${escapeMermaid(oneLine(task.title, MAX_TITLE_CHARS))}"]${style ? `:::${style}` : ''}`;
  });

  // A stage is the tasks that share one `after` array. Two large stages are joined through a junction, not by an arrow for each pair.
  const stages = new Map<string[], string[]>();
  for (const { id, after } of tasks) {
    const stage = stages.get(after) ?? [];
    stage.push(id);
    stages.set(after, stage);
  }
  const arrowsBetween = (tails: (string | undefined)[], heads: (string | undefined)[]): string[] =>
    heads.flatMap((head) => tails.map((tail) => `${tail} --> ${head}`));
  const arrows = [...stages].flatMap(([after, ids], index) => {
    const [from, to] = [after.map((id) => nodes.get(id)), ids.map((id) => nodes.get(id))];
    if (to.length === 1 || from.length <= 1 || from.length * to.length <= MAX_ARROWS_BETWEEN_STAGES)
      return arrowsBetween(from, to);
    const junction = `j${index}`;
    return [`${junction}((" "))`, ...arrowsBetween(from, [junction]), ...arrowsBetween([junction], to)];
  });
  const styles = Object.entries(STYLES).map(([name, style]) => `classDef ${name} ${style}`);
  return ['flowchart TD', ...[...boxes, ...arrows, ...styles].map((line) => `  ${line}`)];
}

/** Escapes whatever Mermaid, or Markdown and HTML inside it, would interpret. `direction ` is a keyword even in quotes. */
function escapeMermaid(text: string): string {
  return text.replace(/[^\p{L}\p{M}\p{N} .,/-]|(?<=direction) /gu, (character) => `#${character.codePointAt(0)};`);
}
