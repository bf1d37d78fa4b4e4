// A watch's server-sent events. They are read with fetch, since an EventSource cannot send a token.

import { call, lines, parseRow, Refusal } from "./api.js";
import { inWords, sleep } from "./tasks.js";

const RETRY_MS = 2000;

/**
 * Follows a watch until its signal ends, and connects again where it left off.
 * @template Row
 * @param {string} stream
 * @param {import("./api.js").Request & {signal: AbortSignal}} request
 * @param {{row: (row: Row) => void, trouble: (why: string) => void}} on trouble gets "" on each connection
 */
export async function watch(stream, request, on) {
  let resume = "";
  for (;;) {
    try {
      const headers = resume ? { "Last-Event-ID": resume } : undefined;
      const response = await call(`streams/${stream}/watch`, { ...request, headers });
      on.trouble("");
      let failed = false;
      for await (const some of lines(response)) {
        for (const line of some) {
          if (line.startsWith("id: ")) resume = line.slice(4);
          if (line === "event: error") failed = true;
          if (!line.startsWith("data: ")) continue;
          const row = parseRow(line.slice(6));
          if (failed) throw new Error(row.error);
          on.row(row);
        }
      }
      on.trouble("The node has stopped");
    } catch (error) {
      request.signal.throwIfAborted();
      const status = error instanceof Refusal ? error.status : 0;
      if ([400, 401, 403, 404].includes(status)) throw error;
      if (status === 410) resume = ""; // it fell too far behind, so it goes on from now
      on.trouble(inWords(error));
    }
    await sleep(RETRY_MS, request.signal);
  }
}
