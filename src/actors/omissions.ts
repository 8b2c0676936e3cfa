/* What is left out of a transcript that its provider refuses. Otherwise the same request would fail on every resume. */
import { isDeepStrictEqual } from 'node:util';
import { callsOf, text, withImagesAs, type Message, type Omission } from '../core/messages.ts';
import { ProviderError } from '../models/adapters/failures.ts';
import type { Objection } from '../models/adapters/error-wordings.ts';

const REFUSED_IMAGE = '[An image is left out: the provider refused it, so you cannot see it. Work from text instead.]';
const REFUSED_RESULT =
  '[The call ran, but its result is left out: the provider refused it under its policy. Do not fetch it again. Carry on without it, or say that you cannot.]';
const REFUSED_REPLY = '[What I wrote here is left out: the provider refused it under its policy.]';
const REFUSED_MESSAGE = '[A message is left out: the provider refused it under its policy.]';

interface Rule {
  /** Names what is left out, to complete the sentence "… goes on without". */
  what: string;
  /** `isNew`: the provider has accepted no request with this message in it. */
  edit: (message: Message, place: { isNew: boolean; isFirstOrLast: boolean; isLastReply: boolean }) => Message;
}

const RULES: Record<Omission, Rule> = {
  'new-images': {
    what: 'its newest images',
    edit: (message, { isNew }) => (isNew ? withImagesAs(REFUSED_IMAGE, message) : message),
  },
  // Reasoning is bound to everything before it, so it does not survive a change to an earlier message.
  images: { what: 'its images', edit: (message) => withoutReasoning(withImagesAs(REFUSED_IMAGE, message)) },
  reasoning: { what: 'its earlier reasoning', edit: withoutReasoning },
  'new-results': {
    what: 'its newest tool results',
    edit: (message, { isNew }) =>
      isNew && message.role === 'tool' ? { ...message, content: text(REFUSED_RESULT) } : message,
  },
  'last-reply': {
    what: 'its last reply',
    edit: (message, { isLastReply }) => (isLastReply ? withoutWords(message) : message),
  },
  // The first message is the assignment, and the last is what the user has said since.
  'new-messages': {
    what: 'the messages that were refused',
    edit: (message, { isNew, isFirstOrLast }) =>
      isNew && !isFirstOrLast && message.role === 'user' ? { ...message, content: text(REFUSED_MESSAGE) } : message,
  },
};

/** The omissions to try in turn when a provider rejects a request and myco cannot tell why from its message. */
const LIKELY_CAUSES: Omission[] = ['new-images', 'reasoning', 'images'];

/** What to leave out for each objection, the smallest loss first. */
const REMEDIES: Partial<Record<Objection, Omission[]>> = {
  image: ['new-images', 'images'],
  reasoning: ['reasoning'],
  policy: ['new-results', 'new-images', 'new-messages', 'last-reply'],
  history: LIKELY_CAUSES,
};

/** What to leave out after this many replies in a row were refused. An agent fails after three, until the user goes on. */
const AFTER_REFUSALS: [count: number, Omission][] = [
  [2, 'new-results'],
  [3, 'new-messages'],
];

export function withOmissions(messages: readonly Message[], omissions: readonly Omission[]): readonly Message[] {
  if (omissions.length === 0) return messages;
  const accepted = lastAcceptedReply(messages);
  return messages.map((original, index) => {
    const isFirstOrLast = index === 0 || index === messages.length - 1;
    const place = { isNew: index > accepted, isFirstOrLast, isLastReply: index === accepted };
    return omissions.reduce((message, omission) => RULES[omission].edit(message, place), original);
  });
}

/** What else to leave out of the messages that met `error`. Undefined if nothing would help. */
export function nextOmission(sent: readonly Message[], error: unknown): Omission | undefined {
  if (!(error instanceof ProviderError)) return undefined;
  const guesses = error.code === 'RequestRejected' ? LIKELY_CAUSES : [];
  return (error.objection ? REMEDIES[error.objection] : guesses)?.find((omission) => changes(sent, omission));
}

/** What to leave out of the next request from its first try, because the last replies were all refusals. */
export function omissionsAfterRefusals(messages: readonly Message[]): Omission[] {
  const refusals = messages.slice(lastAcceptedReply(messages) + 1).filter(({ role }) => role === 'assistant').length;
  return AFTER_REFUSALS.flatMap(([count, omission]) =>
    refusals >= count && changes(messages, omission) ? omission : [],
  );
}

export function describeOmissions(omissions: readonly Omission[]): string {
  return omissions.map((omission) => RULES[omission].what).join(' and ');
}

function changes(messages: readonly Message[], omission: Omission): boolean {
  return !isDeepStrictEqual(withOmissions(messages, [omission]), messages);
}

function lastAcceptedReply(messages: readonly Message[]): number {
  return messages.findLastIndex((message) => message.role === 'assistant' && message.stop !== 'refused');
}

/** Drops all that the provider attached to a reply, since signatures and ids refer to the reasoning. */
function withoutReasoning(message: Message): Message {
  if (message.role !== 'assistant') return message;
  return { ...message, parts: message.parts.map((part) => (part.native ? { ...part, native: undefined } : part)) };
}

/** Keeps only which tools a reply called, since their results need those calls. */
function withoutWords(message: Message): Message {
  if (message.role !== 'assistant') return message;
  const calls = callsOf(message).map((call) => ({ ...call, arguments: '{}', native: undefined }));
  return { ...message, parts: [{ type: 'text', text: REFUSED_REPLY }, ...calls] };
}
