/* What things are called in Temporal. The workflow's sandbox loads this too, so it imports nothing. */

export const WORKFLOW = 'mycoPlan';

export const MESSAGES = {
  giveOrder: 'giveOrder',
  ordersAfter: 'ordersAfter',
  cancelTask: 'cancelTask',
  changeTerms: 'changeTerms',
  askForMoney: 'askForMoney',
  grantOf: 'grantOf',
} as const;

export function workflowIdOf(session: string): string {
  return `myco-${session}`;
}

/** Merges have a queue of their own, so that they never wait behind tasks. */
export function mergeQueueOf(taskQueue: string): string {
  return `${taskQueue}-merges`;
}
