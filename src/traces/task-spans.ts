import { parentOf, ROOT, type Address } from '../core/address.ts';
import type { RecordOf, RolloutRecord } from '../rollout/records.ts';
import type { SpanContent } from './content.ts';
import type { OpenSpans, TraceSpan } from './open-spans.ts';

/** The spans of tasks, of their phases, and of the commands that check them. */
export class TaskSpans {
  /** A task's span is named by its place in its plan, because its id may be made from its title. */
  readonly #listings = new Map<Address, { number: number; title: string | undefined }>();
  readonly #counts = new Map<Address, number>();

  constructor(
    private readonly spans: OpenSpans,
    private readonly content: SpanContent,
  ) {}

  apply(record: RolloutRecord): void {
    const { spans, content } = this;
    switch (record.type) {
      case 'plan.started':
        return this.#list(record.plan, record.tasks);
      case 'plan.extended':
        return this.#list(record.plan, [record.listing]);
      case 'plan.changed':
        return record.put.forEach(({ listing }) => this.#list(record.plan, [listing]));
      case 'task.started':
        return void this.#taskSpan(record.task);
      case 'task.phase':
        spans.close(record.task, 'phase');
        return void spans.open(record.task, 'phase', {
          name: `phase ${record.phase}`,
          parent: this.#taskSpan(record.task),
          attributes: { 'myco.task.phase': record.phase, 'myco.task.attempt': record.attempt },
        });
      case 'task.returned':
        return spans.close(record.task, 'phase', content.failure(record.error));
      case 'task.asked':
        return spans.close(record.task, 'task', undefined, { 'myco.status': 'asking' });
      case 'task.retried':
        return spans.close(record.task, 'task', { code: 'Retried' }, { 'myco.task.retry_cause': record.cause });
      case 'plan.advanced': {
        const phase = record.task && spans.get(record.task, 'phase');
        if (phase) phase.attributes['myco.merge.commit'] = record.commit;
        return;
      }
      case 'task.ended':
        if (record.status !== 'pending') this.#taskSpan(record.task);
        return spans.close(record.task, 'task', content.failure(record.error), {
          'myco.status': record.status,
          'myco.merge.commit': record.commit,
        });
      case 'check':
        return this.#check(record);
      default:
    }
  }

  #list(plan: Address, listings: { task: Address; title: string }[]): void {
    for (const { task, title } of listings) {
      const count = this.#counts.get(plan) ?? 0;
      const number = this.#listings.get(task)?.number ?? count + 1;
      this.#counts.set(plan, Math.max(count, number));
      this.#listings.set(task, { number, title: this.content.text(title) });
    }
  }

  #taskSpan(task: Address): TraceSpan {
    const { number, title } = this.#listings.get(task) ?? {};
    const address = this.content.text(task);
    return (
      this.spans.get(task, 'task') ??
      this.spans.open(task, 'task', {
        name: `task ${address ?? number ?? ''}`.trim(),
        parent: this.spans.holderOf(parentOf(task)),
        attributes: { 'myco.task.number': number, 'myco.task.address': address, 'myco.task.title': title },
      })
    );
  }

  #check({ task, tasks, stage, kind, passed, isRerun, time, seconds, command, output }: RecordOf<'check'>): void {
    const plan = parentOf(tasks?.[0] ?? ROOT);
    this.spans.add({
      name: `${kind} ${stage}`,
      parent: this.spans.holderOf(task ?? plan ?? ROOT),
      start: time - Math.round(seconds * 1000),
      // The gate is meant to fail on a task's tests without its code.
      failure: passed || stage === 'fail-first' ? undefined : { code: 'CommandFailed' },
      attributes: {
        'myco.check.kind': kind,
        'myco.check.stage': stage,
        'myco.check.passed': passed,
        'myco.check.is_rerun': isRerun,
        'myco.check.tasks': tasks?.length,
        'myco.check.command': this.content.text(command),
        'myco.check.output': this.content.text(output),
      },
    });
  }
}
