/** The commands that are running and that a viewer may ask about, by the ids that their callers gave them. */
export class WatchedCommands {
  readonly #tails = new Map<string, () => string>();

  /** Makes `tail` available under `watchId` until `command` ends. It is called only when someone asks. */
  async during<Result>(watchId: string | undefined, tail: () => string, command: Promise<Result>): Promise<Result> {
    if (watchId === undefined) return command;
    this.#tails.set(watchId, tail);
    return command.finally(() => this.#tails.delete(watchId));
  }

  tailOf(watchId: string): string | null {
    return this.#tails.get(watchId)?.() ?? null;
  }
}
