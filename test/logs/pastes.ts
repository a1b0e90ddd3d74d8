import stripAnsi from 'strip-ansi';

const eachLine = (change: (line: string, at: number) => string) => (log: string) =>
  log.split('\n').map(change).join('\n');

/** What happens to a traceback on its way to being pasted. None of them loses the cause or its subject. */
export const PASTES: Record<string, (log: string) => string> = {
  crlf: (log) => log.replaceAll('\n', '\r\n'),
  'no colours': stripAnsi,
  'no indentation': eachLine((line) => stripAnsi(line).trim()),
  'double spacing': (log) => log.replaceAll('\n', '\n\n'),
  quoted: eachLine((line) => `> ${line}`),
  'in a thread': (log) =>
    `Hi, I can't work out this error.\n\n\`\`\`\n${log}\n\`\`\`\n\nIs it a RecursionError?`,
  'two ranks': eachLine((line) => `[rank0]: ${line}\n[rank1]: ${line}`),
  srun: eachLine((line) => ` 0: ${line}\n12: ${line}`),
  ray: eachLine((line) => `\u001b[36m(Trainer pid=4021, ip=10.0.0.2)\u001b[0m ${line}`),
  compose: eachLine((line, at) => `api-1  | ${line}\ndb-1   | checkpoint ${at} complete`),
  timestamps: eachLine((line, at) => `2025-03-01T10:00:${10 + (at % 50)}.1234567Z ${line}`),
  airflow: eachLine((line) => `[2025-03-01, 10:00:00 UTC] {subprocess.py:93} INFO - ${line}`),
  logging: eachLine((line) => `2025-03-01 10:00:00,123 - app.worker - ERROR - ${line}`),
  heroku: eachLine((line) => `2025-03-01T10:00:00.123456+00:00 app[web.1]: ${line}`),
  sagemaker: eachLine((line) => `[1,mpirank:0,algo-1]<stderr>:${line}`),
  'exception group': eachLine((line) => `    | ${line}`),
  'json record': (log) => JSON.stringify({ level: 'error', message: 'job failed', exc_info: log }),
  'json lines': eachLine((line) => JSON.stringify({ log: `${line}\n`, stream: 'stderr' })),
  html: (log) => stripAnsi(log).replaceAll('<', '&lt;').replaceAll('>', '&gt;').replaceAll("'", '&#39;'),
  'one line': (log) => `help! ${stripAnsi(log).replace(/\s+/g, ' ')} any ideas?`,
  'typographic quotes': (log) => log.replaceAll("n't", 'n’t').replace(/"([^"\n]*)"/g, '“$1”'),
  'windows paths': (log) => log.replace(/\/(env|project)\S*/g, (path) => `C:${path.replaceAll('/', '\\')}`),
};
