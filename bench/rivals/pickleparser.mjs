// It reads only bare pickles, so it is timed on those alone.
import { readFileSync } from 'node:fs';
import { Parser } from 'pickleparser';

new Parser().parse(readFileSync(process.argv[2]));
