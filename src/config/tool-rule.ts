/** A rule for the calls of a tool. Deny beats ask, and ask beats allow. A rule has at most one of `command`, `path` and `domain`. */
export interface ToolRule {
  effect: 'deny' | 'ask' | 'allow';
  /** A name of myco's or of another harness's, such as `bash`, `Edit`, `Read`, `WebFetch` or `mcp__github`. */
  tool: string;
  /** A whole command, in which `*` is any text. `git push *` and `git push:*` also match a bare `git push`. */
  command?: string;
  /** A glob that is absolute, starts with `~/`, or starts from the project. It also covers all below what it matches. */
  path?: string;
  /** A host, with its subdomains unless the rule allows. `*` is any text. */
  domain?: string;
  /** Names the rule in messages, such as "`Read(.env)` in .claude/settings.json". */
  origin: string;
}
