import { messageOf, MycoError } from '../../core/errors.ts';
import type { Confinement, HostApi, JobUpdate } from '../protocol.ts';
import { ASK_ENDING, explainCheckoutDenial } from './checkout-denials.ts';
import { DENIAL_ENDING, explainDenial, NETWORK_DENIED, refusalsIn } from './denials.ts';
import { explainWithheld } from './withheld-notes.ts';

const READ_SECONDS = 60;

/** Wraps a host's API so that it runs, edits and reads inside a sandbox. Each denial is explained to the agent and to the user. */
export function confined(
  api: HostApi,
  confinement: Confinement,
  secretNames: string[],
  warn: (message: string) => void,
): HostApi {
  const explained = (output: string, hasFailed: boolean, command = ''): string => {
    refusalsIn(output).forEach((refusal) => warn(refusal));
    const denial =
      (confinement.checkout?.isRoot ? explainCheckoutDenial(output, hasFailed) : undefined) ??
      explainDenial(output, hasFailed, confinement) ??
      explainWithheld(command, hasFailed ? output : '', confinement, secretNames);
    if (!denial) return output;
    warn(denial);
    return `${output.trimEnd()}\n[${denial}${confinement.checkout?.isRoot ? ASK_ENDING : DENIAL_ENDING}\n`;
  };
  const withDenials = async (answer: Promise<JobUpdate>, command?: string): Promise<JobUpdate> => {
    const update = await answer;
    return { ...update, output: explained(update.output, Boolean(update.exit?.exitCode), command) };
  };
  return {
    ...api,
    async shell(params, signal) {
      const result = await api.shell({ ...params, confinement }, signal);
      return { ...result, output: explained(result.output, result.exitCode !== 0, params.command) };
    },
    async exec(params, signal) {
      const result = await api.exec({ ...params, confinement }, signal);
      return result.exitCode === 0 ? result : { ...result, stderr: explained(result.stderr, true) };
    },
    edit: (params, signal) =>
      api.edit({ ...params, within: undefined, confinement }, signal).catch((error: unknown) => {
        if (!(error instanceof MycoError) || error.code !== 'ToolExecutionFailed') throw error;
        throw new MycoError(error.code, explained(error.message, true).trimEnd());
      }),
    async browse(params, signal) {
      const refuse = (denial: string): never => {
        warn(denial);
        throw new MycoError('PermissionDenied', `${denial} Only the user can change that.`);
      };
      if (!confinement.network && !confinement.allowedHosts) refuse(NETWORK_DENIED);
      return api.browse({ ...params, confinement }, signal).catch((error: unknown) => {
        const [refusal] = refusalsIn(messageOf(error));
        return refusal ? refuse(refusal) : Promise.reject(error);
      });
    },
    // Read inside the sandbox, because a worker can replace a file that myco reads with a link to anywhere.
    async readFile({ path }) {
      const options = { cwd: '/', timeoutSeconds: READ_SECONDS, confinement };
      const { exitCode, stdout } = await api.exec({ argv: ['cat', '--', path], ...options });
      return exitCode === 0 ? stdout : null;
    },
    openChannel: (params) => api.openChannel({ ...params, confinement }),
    async readChannel(params, signal) {
      const read = await api.readChannel(params, signal);
      for (const refusal of read.refusals ?? []) warn(refusal);
      return read;
    },
    startJob: (params) => api.startJob({ ...params, confinement }),
    async awaitJob(params) {
      const result = await api.awaitJob(params);
      return { ...result, tail: explained(result.tail, result.exitCode !== 0) };
    },
    enter: (params, signal) => withDenials(api.enter(params, signal), params.command),
    readJob: (params) => withDenials(api.readJob(params)),
    writeJob: (params) => withDenials(api.writeJob(params)),
  };
}
