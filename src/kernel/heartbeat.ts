/** What Node's `ws` has beyond a browser's WebSocket. */
export interface PingableSocket {
  ping(): void;
  terminate(): void;
  on(event: 'open' | 'message' | 'pong' | 'close', listener: () => void): unknown;
}

export const PING_EVERY_MS = 15_000;
/** Generous, since a server that saves a large notebook answers nothing meanwhile. */
const MOST_UNANSWERED = 4;

/** Closes a socket whose far end has gone without a word, as when a laptop sleeps or changes networks. */
export function closeWhenSilent(socket: PingableSocket): void {
  let unanswered = 0;
  const onHeard = () => void (unanswered = 0);
  socket.on('message', onHeard);
  socket.on('pong', onHeard);
  socket.on('open', () => {
    const beat = () => (unanswered++ < MOST_UNANSWERED ? socket.ping() : socket.terminate());
    const timer = setInterval(beat, PING_EVERY_MS);
    socket.on('close', () => clearInterval(timer));
  });
}
