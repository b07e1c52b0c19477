// Appends a record once, however often it is sent. Each try names the number that the record must get, so
// after a lost reply the stream itself tells whether the record is there.

import { toBase64 } from "../text/bytes.js";
import { ApiError, ignoring } from "./http.js";

/** @import { NewRecord, Stream } from "./s2.js" */

/** A stream whose tail moves this often between a look and an append gets the record without a condition. */
const TRIES = 3;

const contentOf = (/** @type {NewRecord} */ { headers, body }) =>
  [...headers.flat(), body].map(toBase64).join();

export class Appender {
  /** The try whose outcome is not known. */
  #unsettled = /** @type {{ content: string, seq: number } | undefined} */ (undefined);

  /** @param {Stream} stream */
  constructor(stream) {
    this.stream = stream;
  }

  /** An error is in doubt only if calling this again with the same record could write it twice. */
  async append(/** @type {NewRecord} */ record) {
    const content = contentOf(record);
    for (let tries = 0; tries < TRIES; tries++) {
      const seq =
        this.#unsettled?.content === content
          ? this.#unsettled.seq
          : (await this.stream.tail().catch(ignoring("permission_denied")))?.seq;
      if (seq === undefined) break;
      this.#unsettled = { content, seq };
      const isWritten = await this.#tryAt(record, seq);
      this.#unsettled = undefined;
      if (isWritten) return;
    }
    await this.stream.append(record);
  }

  /** @type {(record: NewRecord, seq: number) => Promise<boolean>} */
  #tryAt = async (record, seq) => {
    try {
      if (await this.stream.append(record, seq)) return true;
    } catch (error) {
      throw error instanceof ApiError && error.isInDoubt
        ? new ApiError("append_unsettled", error.message)
        : error;
    }
    // Even a first try may find itself there: a browser sends a request again if its connection breaks.
    const [there] = await this.stream.read({ seq_num: seq, count: 1 });
    return there?.seq === seq && contentOf(there) === contentOf(record);
  };
}
