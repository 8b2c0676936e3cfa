/** Why a provider cannot be used as it is set up. That is an error only once one of its models is chosen. */
export interface Problem {
  message: string;
  hint: string;
}
