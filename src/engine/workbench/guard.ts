import { timingSafeEqual } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';

// Any port, because an SSH tunnel may end on another than ours. The name is what defeats DNS rebinding.
const LOOPBACK_HOST = /^(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?$/i;

export const SECURITY_HEADERS = {
  'Content-Security-Policy': [
    "default-src 'none'",
    "script-src 'self'",
    // Monaco colours its text with inline styles.
    "style-src 'self' 'unsafe-inline'",
    "worker-src 'self'",
    "font-src 'self'",
    "img-src 'self' data:",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
  ].join('; '),
  'Cross-Origin-Opener-Policy': 'same-origin',
  'Cross-Origin-Resource-Policy': 'same-origin',
  'Referrer-Policy': 'no-referrer',
  'X-Content-Type-Options': 'nosniff',
};

export type Admission = { path: string } | { refusal: string };

/**
 * Decides on one request, and gives its path without the token. The token comes as `?token=` or, for the
 * page's own files, as the path's first part. It is never a cookie, which every port on the host would receive.
 */
export function admit(request: { url?: string; headers: IncomingHttpHeaders }, token: string): Admission {
  const { host = '', origin } = request.headers;
  if (!LOOPBACK_HOST.test(host)) {
    return { refusal: 'The workbench answers only at 127.0.0.1 and localhost; use one of those.' };
  }
  if (origin !== undefined && origin.toLowerCase() !== `http://${host.toLowerCase()}`) {
    return { refusal: 'The workbench answers only its own page.' };
  }
  const [, path = '', query = ''] = /^([^?]*)\??(.*)$/s.exec(request.url ?? '') ?? [];
  if (matches(new URLSearchParams(query).get('token') ?? '', token)) return { path };
  const [, first = '', ...rest] = path.split('/');
  if (matches(first, token)) return { path: `/${rest.join('/')}` };
  return { refusal: 'This address lacks the right token; open the whole address that Picklemend printed.' };
}

function matches(given: string, token: string): boolean {
  const [a, b] = [Buffer.from(given), Buffer.from(token)];
  return a.length === b.length && timingSafeEqual(a, b);
}
