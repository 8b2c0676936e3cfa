/* Checks the frames of the Agent Client Protocol against the schema that its SDK ships. */
import { createRequire } from 'node:module';
import { Ajv2020 } from 'ajv/dist/2020.js';

export interface Frame {
  jsonrpc: string;
  id?: number | string;
  method?: string;
  params?: unknown;
  result?: unknown;
  error?: unknown;
}

const { $defs } = createRequire(import.meta.url)('@agentclientprotocol/sdk/schema/v1/schema.json') as {
  $defs: Record<string, { 'x-method'?: string }>;
};
const ajv = new Ajv2020({ strict: false, validateFormats: false, inlineRefs: false }).addSchema({ $defs }, 'acp');

function definitionOf(method: string | undefined, ending: RegExp): string | undefined {
  return Object.keys($defs).find((name) => method && $defs[name]!['x-method'] === method && ending.test(name));
}

/**
 * What is wrong with the frames of a connection, given in order and from both sides. The schema's root takes any frame for an
 * extension, so each is checked against the definition for its own method.
 */
export function faultsInFrames(frames: Frame[]): string[] {
  const unanswered: Frame[] = [];
  const faultOf = (name: string | undefined, value: unknown) =>
    !name ? 'no such method' : ajv.validate(`acp#/$defs/${name}`, value) ? undefined : ajv.errorsText();
  const check = (frame: Frame) => {
    if (frame.jsonrpc !== '2.0') return 'not JSON-RPC';
    if (frame.method && frame.id !== undefined) unanswered.push(frame);
    if (frame.method) return faultOf(definitionOf(frame.method, /(Request|Notification)$/), frame.params);
    // Each side numbers its own requests, so two may be open with one id.
    const requests = unanswered.filter(({ id }) => id === frame.id).toReversed();
    const faults = requests.map(({ method }) =>
      frame.error ? faultOf('Error', frame.error) : faultOf(definitionOf(method, /Response$/), frame.result),
    );
    const answered = requests[faults.indexOf(undefined)];
    if (!answered) return faults[0] ?? 'answers no request';
    unanswered.splice(unanswered.indexOf(answered), 1);
    return undefined;
  };
  return frames.flatMap((frame) => {
    const fault = check(frame);
    return fault ? `${fault}: ${JSON.stringify(frame)}` : [];
  });
}
