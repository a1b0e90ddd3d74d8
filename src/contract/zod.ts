import * as z from 'zod';

// zod probes for `eval` as each schema is made, which the page's content security policy would report.
z.config({ jitless: true });

export { z };
