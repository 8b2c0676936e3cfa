import type { ReportProgress, SearchProgress } from './protocol.ts';

export function progressText({ stage, subject, done, total }: SearchProgress): string {
  const megabytes = (bytes: number): string => (bytes / 1e6).toFixed(1);
  if (stage === 'download') return `Downloading ${subject}: ${megabytes(done)} of ${megabytes(total)} MB`;
  if (stage === 'index') return `Indexing ${subject}: ${done} of ${total} files`;
  return `Embedding ${subject}: ${done} of ${total} passages`;
}

/** Wraps `report` so that it is called only when a job passes another 1/`steps` of its total. */
export function throttleProgress(steps: number, report: ReportProgress): ReportProgress {
  const reached = new Map<string, number>();
  return (progress) => {
    const work = `${progress.stage} ${progress.subject}`;
    const step = Math.floor((progress.done / progress.total) * steps);
    if (reached.get(work) !== step) report(progress);
    if (step < steps) reached.set(work, step);
    else reached.delete(work);
  };
}
