/* Reads the arguments that a user has typed after the name of an MCP prompt. */

/** `value`, `name=value`, or either with the value in double quotes, which may still be open. */
const WORD = /(?:([\w.-]{1,100})=)?(?:"([^"]*)"?|(\S+)|(?<==))/y;

/** One argument as it was typed. `name` is undefined if the prompt has no argument left for it. */
export interface TypedArgument {
  name: string | undefined;
  value: string;
  isNamed: boolean;
  start: number;
  end: number;
}

/** The arguments up to the first line break outside quotes. Those with no name take the names that are left, in order. */
export function typedArguments(typed: string, names: string[]): TypedArgument[] {
  const words: TypedArgument[] = [];
  for (let start = 0; start < typed.length && typed[start] !== '\n';) {
    WORD.lastIndex = start;
    const [whole, key, quoted, bare] = WORD.exec(typed) ?? [''];
    const isNamed = key !== undefined && names.includes(key);
    const value = key === undefined || isNamed ? (quoted ?? bare ?? '') : whole;
    if (whole) words.push({ name: isNamed ? key : undefined, value, isNamed, start, end: start + whole.length });
    start += whole.length || 1;
  }
  const free = names.filter((name) => !words.some((word) => word.name === name));
  return words.map((word) => (word.isNamed ? word : { ...word, name: free.shift() }));
}

/** The value of each argument. Extra words are appended to the argument before them, so the last argument needs no quotes. */
export function argumentValues(typed: string, names: string[]): Record<string, string> {
  const values = new Map<string, string>();
  let last: TypedArgument | undefined;
  for (const word of typedArguments(typed, names)) {
    if (word.name !== undefined) last = word;
    if (last?.name !== undefined) values.set(last.name, last.value + typed.slice(last.end, word.end));
  }
  return Object.fromEntries(values);
}
