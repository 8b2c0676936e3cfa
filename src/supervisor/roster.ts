import type { Actor } from '../actors/agent.ts';
import type { Role } from '../context/roles.ts';
import { onAbort } from '../core/abort.ts';
import type { Address } from '../core/address.ts';
import { MycoError } from '../core/errors.ts';
import { LOCAL } from '../hosts/machine.ts';
import { resolveAddress } from '../mailbox/addresses.ts';
import type { Model } from '../models/model.ts';
import type { Place } from '../tools/tool.ts';

/** The live side of an agent: what cannot be put on record. */
export interface Member {
  readonly address: Address;
  readonly parent: Member | undefined;
  readonly children: Member[];
  readonly role: Role;
  /** Undefined for one that only runs a plan or a command. */
  model: Model | undefined;
  /** Its role's limits and those of every agent above it. */
  readonly readOnly: string[];
  /** Its rank when it queues for a slot. */
  readonly priority: number;
  /** Whether it works in a place of its own, which it has only while it is at work there. */
  readonly hasOwnPlace: boolean;
  /** The hosts that it is granted, besides the one that it works on. */
  readonly hosts: string[];
  place?: Place;
  /** For each of its jobs and shells, whether mail is still to come of a background command's end. */
  readonly jobs: Map<string, boolean>;
  /** Set from when it is given work until its outcome is on record. Aborting it cancels the work. */
  engagement?: AbortController;
  /** How many agents below it are engaged. */
  engagedBelow: number;
  /** Set while its machine runs. */
  actor?: Omit<Actor, 'outcome'>;
  /** Set while its task has a time limit. The clock stands still for as long as any reason holds it. */
  holdClock?: (reason: string, held: boolean) => void;
  /** The tasks that must end before its own can start. */
  heldBy: Address[];
  /** True while a plan runs in its name, so that it reads no mail. */
  isRunningPlan: boolean;
  /** Set for the root of a chat, whose children, shells and jobs go on between its turns. */
  lingers?: boolean;
}

/** The tree of a session's agents, and the way to wait for something to become true of it. */
export class Roster {
  readonly #members = new Map<Address, Member>();
  readonly #lowerCased = new Set<string>();
  readonly #watchers = new Set<() => void>();

  add(member: Member): void {
    this.#members.set(member.address, member);
    this.#lowerCased.add(member.address.toLowerCase());
    member.parent?.children.push(member);
  }

  has(address: Address): boolean {
    return this.#members.has(address);
  }

  /** Whatever its case, since addresses become the names of branches and folders. */
  isTaken(address: Address): boolean {
    return this.#lowerCased.has(address.toLowerCase());
  }

  get(address: Address): Member {
    const member = this.#members.get(address);
    if (member) return member;
    throw new MycoError('Internal', `There is no agent at ${address}.`);
  }

  /** By whatever a user or an agent (`from`) may call it. */
  find(name: string, from?: Address): Member {
    return this.get(resolveAddress(name, this.#members, from));
  }

  /** Resolves once `condition` holds, or `signal` aborts. It is tried again after each `changed`. */
  until(condition: () => boolean, signal?: AbortSignal): Promise<void> {
    if (signal?.aborted || condition()) return Promise.resolve();
    return new Promise((resolve) => {
      const stop = (): void => {
        this.#watchers.delete(watcher);
        unhook();
        resolve();
      };
      const watcher = (): void => (condition() ? stop() : undefined);
      const unhook = onAbort(signal, stop);
      this.#watchers.add(watcher);
    });
  }

  changed(): void {
    for (const watcher of this.#watchers) watcher();
  }
}

export function newMember(
  traits: Pick<
    Member,
    'address' | 'parent' | 'role' | 'model' | 'readOnly' | 'priority' | 'hasOwnPlace' | 'hosts' | 'place'
  >,
): Member {
  return { ...traits, children: [], engagedBelow: 0, jobs: new Map(), heldBy: [], isRunningPlan: false };
}

export function modelOf({ address, model }: Member): Model {
  if (model) return model;
  throw new MycoError('Internal', `${address} has no model to run on.`);
}

export function readsMail({ model, isRunningPlan }: Member): boolean {
  return model !== undefined && !isRunningPlan;
}

export function descendantsOf(member: Member): Member[] {
  return member.children.flatMap((child) => [child, ...descendantsOf(child)]);
}

export function ancestorsOf({ parent }: Member): Member[] {
  return parent ? [parent, ...ancestorsOf(parent)] : [];
}

/** An agent works where its parent does. One whose own place is gone may look at its parent's, but not touch it. */
export function placeOf(member: Member): { place: Place; isGuest: boolean } {
  if (member.place) return { place: member.place, isGuest: false };
  if (!member.parent) throw new MycoError('Internal', 'The root has no folder.');
  const above = placeOf(member.parent);
  return { place: above.place, isGuest: above.isGuest || member.hasOwnPlace };
}

export function hostOf(member: Member): string {
  return placeOf(member).place.host ?? LOCAL;
}

/** The root may use any host, and any other agent only its own and those that it was granted. */
export function refuseIfNotGranted(member: Member, host: string): void {
  const granted = new Set([hostOf(member), ...member.hosts]);
  if (!member.parent || granted.has(host)) return;
  const message = `The host "${host}" is not granted to ${member.address}, which may use only ${[...granted].join(', ')}.`;
  throw new MycoError('PermissionDenied', message, {
    hint: "A task's `host`, `--hosts` or the `host` of a `spawn` grants one.",
  });
}
