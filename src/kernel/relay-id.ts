/** Apart from relay.ts, so that the extension can listen for it without loading the rest. */
export const RELAY_ID = 'picklemend-relay-1';
