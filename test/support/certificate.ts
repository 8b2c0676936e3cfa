import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

/** Makes a self-signed certificate in `folder`, for a name such as `IP:127.0.0.1`. `file` is what a client has to trust. */
export function certificateFor(name: string, folder: string) {
  const subject = `-subj /CN=test -addext subjectAltName=${name} -addext basicConstraints=CA:FALSE`;
  const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert ${subject}`;
  execFileSync('openssl', request.split(' '), { cwd: folder, stdio: 'ignore' });
  const file = join(folder, 'cert');
  return { file, key: readFileSync(join(folder, 'key')), cert: readFileSync(file) };
}
