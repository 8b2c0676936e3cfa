/** Something in a task's work that a person would want explained. A worker may have a good reason for it. */
export interface Finding {
  path: string;
  /** What is wrong with the file, as the rest of a sentence that starts with its path: `is deleted, with 3 tests`. */
  problem: string;
  /** Set if no reason is good enough: the file is a secret, or a forge would refuse it. */
  isBarred?: boolean;
}
