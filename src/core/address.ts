/** An agent's position in the tree, as a path: `/`, `/api`, `/api/tests`. */
export type Address = string;

export const ROOT: Address = '/';

/** The two senders that are not agents. An address starts with a slash, so no agent can be taken for either. */
export const USER = 'user';
export const MYCO = 'myco';

export function childOf(parent: Address, name: string): Address {
  return parent === ROOT ? `/${name}` : `${parent}/${name}`;
}

export function parentOf(address: Address): Address | null {
  return address === ROOT ? null : address.slice(0, address.lastIndexOf('/')) || ROOT;
}

/** Whether `address` is `top` or somewhere below it. */
export function isWithin(address: Address, top: Address): boolean {
  return top === ROOT || address === top || address.startsWith(`${top}/`);
}

export const NAME_RULE = 'letters, digits, "-", "_" and single dots, up to 60 characters';

/** Whether an agent may have this name, which must be safe as a folder name and in a git ref. */
export function isValidName(name: string): boolean {
  return name.length <= 60 && /^[\p{L}\p{N}][\p{L}\p{M}\p{N}_.-]*$/u.test(name) && !/\.\.|\.$|\.lock$/.test(name);
}
