import { readdirSync } from 'node:fs';
import { availableParallelism, cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { here } from './timing.mjs';

/** Runs each `<name>.bench.mjs`, or the named ones, and gives whether all met their targets. */
export async function bench(python, args) {
  const options = { rounds: { type: 'string', default: '5' }, 'no-rivals': { type: 'boolean' } };
  const { values, positionals } = parseArgs({ args, options, allowPositionals: true });
  const all = readdirSync(here()).flatMap((file) => /^(.+)\.bench\.mjs$/.exec(file)?.[1] ?? []);
  const unknown = positionals.find((name) => !all.includes(name));
  if (unknown)
    throw Object.assign(new Error(`There is no benchmark "${unknown}"; choose from ${all.join(', ')}.`), {
      name: 'UserError',
    });
  console.log(
    `${cpus()[0]?.model}, ${availableParallelism()} cores, Node ${process.versions.node}; best of ${values.rounds}`,
  );
  let held = true;
  for (const name of positionals.length > 0 ? positionals : all) {
    const { default: measure } = await import(`./${name}.bench.mjs`);
    held = (await measure({ python, rounds: Number(values.rounds), rivals: !values['no-rivals'] })) && held;
  }
  return held;
}
