import { Client, Connection } from '@temporalio/client';
import { loadClientConnectConfig, type ClientConnectConfig } from '@temporalio/envconfig';
import { isBug, messageOf, MycoError, rootCause } from '../core/errors.ts';

const CONNECT_MS = 5000;
const CALL_MS = 20_000;

/** The Temporal server, namespace and task queue that a fleet's clients and workers share. */
export interface TemporalTarget {
  address: string;
  namespace: string;
  taskQueue: string;
}

export interface Temporal {
  target: TemporalTarget;
  client: Client;
  connectionOptions: ClientConnectConfig['connectionOptions'];
}

/**
 * Connects using Temporal's own environment variables and profile file. An existing run keeps its
 * `known` target, unless TEMPORAL_ADDRESS says that the server has moved.
 */
export async function connect(env: NodeJS.ProcessEnv, known?: TemporalTarget): Promise<Temporal> {
  const { namespace = 'default', connectionOptions: configured } = loadSettings(env);
  const address = env.TEMPORAL_ADDRESS || known?.address || configured.address || 'localhost:7233';
  const target = { namespace, taskQueue: env.TEMPORAL_TASK_QUEUE || 'myco', ...known, address };
  const connectionOptions = { ...configured, address };
  try {
    const connection = await Connection.connect({ ...connectionOptions, connectTimeout: CONNECT_MS });
    return { target, connectionOptions, client: new Client({ connection, namespace: target.namespace }) };
  } catch (error) {
    if (isBug(error)) throw error;
    throw new MycoError('ConfigInvalid', `There is no answer from Temporal at ${address}: ${causeText(error)}.`, {
      hint: 'Start a server with `temporal server start-dev`, or set TEMPORAL_ADDRESS, and TEMPORAL_API_KEY or TEMPORAL_TLS if it needs them.',
    });
  }
}

/** Gives a call to Temporal a deadline. Many calls would otherwise wait for ever for a server or a fleet worker. */
export function withDeadline<T>({ client }: Pick<Temporal, 'client'>, call: () => Promise<T>): Promise<T> {
  return client.withDeadline(Date.now() + CALL_MS, call);
}

/** The error for a call to Temporal that has failed. A query fails too if the fleet worker that it was given to is frozen. */
export function unansweredError({ target }: Temporal, error: unknown): unknown {
  if (isBug(error)) return error;
  const message = `Temporal at ${target.address} has not answered: ${causeText(error)}.`;
  return new MycoError('FleetUnavailable', message, { hint: 'Check that its server and a worker are running.' });
}

/** Whether a fleet worker has polled the task queue recently. Throws if the namespace cannot be used. */
export async function hasWorkers(temporal: Temporal): Promise<boolean> {
  const { namespace, taskQueue: name } = temporal.target;
  const { pollers } = await withDeadline(temporal, () =>
    temporal.client.workflowService.describeTaskQueue({ namespace, taskQueue: { name } }),
  ).catch((error: unknown) => {
    if (isBug(error)) throw error;
    throw new MycoError('ConfigInvalid', `Temporal refuses the namespace "${namespace}": ${causeText(error)}.`, {
      hint: 'Check TEMPORAL_NAMESPACE and TEMPORAL_API_KEY.',
    });
  });
  // A poll lasts up to a minute, and the server remembers it for five.
  return pollers.some(({ lastAccessTime }) => Date.now() / 1000 - Number(lastAccessTime?.seconds) < 120);
}

/** The root cause of a Temporal error, without its gRPC status code. */
export function causeText(error: unknown): string {
  return messageOf(rootCause(error)).replace(/^\d+ [A-Z_]+: |\.$/g, '');
}

function loadSettings(env: NodeJS.ProcessEnv): ClientConnectConfig {
  const variables = Object.entries(env).flatMap(([name, value]) => (value ? [[name, value] as const] : []));
  try {
    return loadClientConnectConfig({ overrideEnvVars: Object.fromEntries(variables) });
  } catch (error) {
    if (isBug(error)) throw error;
    const hint = 'Check the TEMPORAL_ variables, and the profile in temporal.toml.';
    const message = `The settings of Temporal cannot be read: ${messageOf(error).split('\n')[0]}`;
    throw new MycoError('ConfigInvalid', message, { hint });
  }
}
