/* What the tool runtime knows about the agent that calls a tool, and which folder and hosts follow from that. */
import type { Settings } from '../config/schema.ts';
import { BASH, EDIT, type Role } from '../context/roles.ts';
import type { Address } from '../core/address.ts';
import { MycoError } from '../core/errors.ts';
import { LOCAL } from '../hosts/host.ts';
import type { Model } from '../models/model.ts';
import type { WorkFolder } from '../tools/tool.ts';

export interface ToolCaller {
  readonly address: Address;
  readonly parent: ToolCaller | undefined;
  readonly role: Role;
  readonly isChatRoot?: boolean;
  /** The model or the external agent that does the work. Undefined for an agent that only runs a plan or a command. */
  readonly model: Model | undefined;
  /** Tools that the agent may use only to read: its role's limits, and those of every agent above it. */
  readonly readOnly: string[];
  /** True for a task or a child in a worktree, whose folder is set only while its worker runs. */
  readonly hasOwnFolder: boolean;
  /** Hosts that the agent may use besides the one that it works on. */
  readonly hosts: string[];
  /** Undefined for an agent that works in its parent's folder. */
  readonly workFolder?: WorkFolder;
}

/** The agent's own folder, or else its parent's. An agent whose own folder is gone may only read its parent's. */
export function resolveWorkFolder(agent: ToolCaller): { workFolder: WorkFolder; isReadOnly: boolean } {
  if (agent.workFolder) return { workFolder: agent.workFolder, isReadOnly: false };
  if (!agent.parent) throw new MycoError('Internal', 'The root has no folder.');
  const above = resolveWorkFolder(agent.parent);
  return { workFolder: above.workFolder, isReadOnly: above.isReadOnly || agent.hasOwnFolder };
}

/** Whether the agent's commands run in the sandbox, on a host that has one. */
export function isToBeConfined(agent: ToolCaller, mode: Settings['sandbox']['mode'], host = hostOf(agent)): boolean {
  // The root of a chat is confined on the local host. On other hosts it has the user's own rights, unless a case below applies.
  if (agent.isChatRoot && host === LOCAL) return true;
  // An external agent need not ask before it acts, so only the sandbox holds it to its rights.
  if (agent.model?.externalAgent) return true;
  return agent.parent !== undefined || resolveWorkFolder(agent).workFolder.writeRoot !== undefined || mode === 'on';
}

/** Whether the agent's sandbox lets it change its folder. */
export function mayWrite(agent: ToolCaller): boolean {
  const { readOnly } = agent;
  return !resolveWorkFolder(agent).isReadOnly && !(readOnly.includes(BASH) && readOnly.includes(EDIT));
}

export function hostOf(agent: ToolCaller): string {
  return resolveWorkFolder(agent).workFolder.host ?? LOCAL;
}

/** Throws unless the agent may use `host`. The root may use any host, and other agents only their own and those granted to them. */
export function refuseIfNotGranted(agent: ToolCaller, host: string): void {
  const granted = new Set([hostOf(agent), ...agent.hosts]);
  if (!agent.parent || granted.has(host)) return;
  const message = `The host "${host}" is not granted to ${agent.address}, which may use only ${[...granted].join(', ')}.`;
  const hint = "A task's `host`, `--hosts` or the `host` of a `spawn` grants one.";
  throw new MycoError('PermissionDenied', message, { hint });
}
