/* Names in Temporal, which recorded histories depend on. The workflow's sandbox loads this file too, so it imports nothing. */
export const WORKFLOW = 'mycoPlan';

/** The workflow's updates, signals and queries. The values are wire names, and must not change. */
export const MESSAGES = {
  sendCommand: 'giveOrder',
  commandsAfter: 'ordersAfter',
  cancelTask: 'cancelTask',
  changeSettings: 'changeTerms',
  hold: 'hold',
  revise: 'revise',
  requestBudget: 'askForMoney',
  grantOf: 'grantOf',
} as const;

export function workflowIdOf(session: string): string {
  return `myco-${session}`;
}

/** The Temporal task queue for merges, which is separate so that merges never wait behind tasks. */
export function mergeTaskQueueOf(taskQueue: string): string {
  return `${taskQueue}-merges`;
}
