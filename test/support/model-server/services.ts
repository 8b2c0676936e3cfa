import type { IncomingMessage } from 'node:http';
import { crc32 } from 'node:zlib';
import type { Frame } from './event-stream.ts';
import type { JsonObject } from './json.ts';
import { Rejection } from './rejection.ts';
import type { Protocol } from './types.ts';

/** A service that wraps a protocol in a path, a sign-in or an encoding of its own. */
export interface Service {
  name: 'plain' | 'openrouter' | 'azure' | 'bedrock' | 'vertex';
  /** The group `endpoint` names the protocol, which is otherwise Messages. `model` is the model's id. */
  path: RegExp;
  /** The key that a request shows, if not as a bearer token. */
  keyOf?(request: IncomingMessage): string | undefined;
  /** Throws a `Rejection` for a request that breaks a rule of the service. */
  check?(body: JsonObject, url: URL): void;
  encode?: (frame: Frame) => Buffer;
}

const PROTOCOLS: Record<string, Protocol> = {
  messages: 'messages',
  responses: 'responses',
  'chat/completions': 'chat',
};
const ENDPOINT = `(?<endpoint>${Object.keys(PROTOCOLS).join('|')})$`;

function checkCloudBody(body: JsonObject): void {
  if (!body.anthropic_version) throw new Rejection('anthropic_version: Field required');
  if ('model' in body) throw new Rejection('model: Extra inputs are not permitted');
}

const SERVICES: Service[] = [
  { name: 'plain', path: new RegExp(`^/(v1|v1beta/openai)/${ENDPOINT}`) },
  { name: 'openrouter', path: new RegExp(`^/api/v1/${ENDPOINT}`) },
  {
    name: 'azure',
    path: new RegExp(`^/openai(/v1|/deployments/[^/]+)?/${ENDPOINT}`),
    // A bearer token must come from Microsoft Entra.
    keyOf: ({ headers }) => headers['api-key']?.toString() ?? /^Bearer (eyJ.*)/.exec(headers.authorization ?? '')?.[1],
    check(_, { pathname, searchParams }) {
      const versions = pathname.includes('/v1/') ? /^(v1|preview|)$/ : /^\d{4}-\d\d-\d\d(-preview)?$/;
      if (!versions.test(searchParams.get('api-version') ?? ''))
        throw new Rejection('Resource not found', { status: 404 });
    },
  },
  {
    name: 'bedrock',
    path: /^\/model\/(?<model>[^/]+)\/invoke-with-response-stream$/,
    keyOf: ({ headers }) => /^(?:Bearer |AWS4-HMAC-SHA256 Credential=)([^/]+)/.exec(headers.authorization ?? '')?.[1],
    check: checkCloudBody,
    encode: awsEvent,
  },
  {
    name: 'vertex',
    path: /^\/v1\/projects\/[^/]+\/locations\/[^/]+\/publishers\/anthropic\/models\/(?<model>[^/]+):streamRawPredict$/,
    check: checkCloudBody,
  },
];

export function routeOf(pathname: string): { service: Service; protocol: Protocol; model?: string } | undefined {
  const service = SERVICES.find(({ path }) => path.test(pathname));
  const { endpoint = 'messages', model } = service?.path.exec(pathname)?.groups ?? {};
  return service && { service, protocol: PROTOCOLS[endpoint]!, model: model && decodeURIComponent(model) };
}

/** One message of AWS's binary event stream: two lengths and their checksum, the headers, the payload, and a checksum. */
function awsEvent({ event, data }: Frame): Buffer {
  const json = typeof data === 'string' ? data : JSON.stringify(data);
  const [fields, payload] =
    event === 'error'
      ? [{ ':message-type': 'exception', ':exception-type': 'throttlingException' }, { message: 'Too many tokens.' }]
      : [{ ':message-type': 'event', ':event-type': 'chunk' }, { bytes: Buffer.from(json).toString('base64') }];
  const STRING = 7;
  const headers = Buffer.concat(
    Object.entries(fields).map(([name, value]) =>
      Buffer.from([name.length, ...Buffer.from(name), STRING, 0, value.length, ...Buffer.from(value)]),
    ),
  );
  const rest = Buffer.concat([headers, Buffer.from(JSON.stringify(payload))]);
  const word = (value: number) => Buffer.from(value.toString(16).padStart(8, '0'), 'hex');
  const withChecksum = (...pieces: Buffer[]) => Buffer.concat([...pieces, word(crc32(Buffer.concat(pieces)))]);
  return withChecksum(withChecksum(word(rest.length + 16), word(headers.length)), rest);
}
