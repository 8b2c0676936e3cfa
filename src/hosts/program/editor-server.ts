import { asCallError } from '../../core/errors.ts';
import { createFrameLink } from '../../core/ndjson.ts';
import { serve, type Call } from '../../core/rpc.ts';
import { editorContract } from '../protocol.ts';
import { edit } from './editor.ts';

/** The `edit` mode of the host program, which runs inside the sandbox: serves edits on stdio, until stdin ends. */
export function serveEdits(): void {
  process.title = 'myco editor';
  const api = serve(editorContract, { edit: async (request) => edit(request) });
  const handle: Call = (method, params) =>
    api(method, params).catch((error: unknown) => Promise.reject(asCallError(error)));
  createFrameLink(process.stdin, process.stdout, handle);
}
