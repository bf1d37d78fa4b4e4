// Numbers and times, for people. Times are UTC, and milliseconds since 1970 while they are numbers.

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** @param {number} n */
export const grouped = (n) => Math.round(n).toLocaleString("en-US");

/** @param {number} n */
export const compact = (n) => n.toLocaleString("en-US", { notation: "compact" });

/**
 * @param {number} n
 * @param {string} noun
 */
export const plural = (n, noun) => (n === 1 ? noun : `${noun}s`);

/**
 * @param {number} n
 * @param {string} noun
 */
export const counted = (n, noun) => `${grouped(n)} ${plural(n, noun)}`;

/** @param {number} metres */
export const distance = (metres) => (metres < 10_000 ? `${grouped(metres)} m` : `${grouped(metres / 1000)} km`);

/** @param {number} ms */
export function duration(ms) {
  if (ms >= 2 * DAY || ms === DAY) return counted(Math.round(ms / DAY), "day");
  if (ms >= 2 * HOUR || ms === HOUR) return `${Math.round(ms / HOUR)} h`;
  return ms >= 2 * MINUTE ? `${Math.round(ms / MINUTE)} min` : `${Math.round(ms / SECOND)} s`;
}

/** @param {number} ms */
export const rfc3339 = (ms) => new Date(ms).toISOString().replace(".000Z", "Z");

/** @param {string} time in RFC 3339 */
export const readable = (time) => time.replace("T", " ").replace("Z", "");

/**
 * Reads a time as the server does, or returns NaN.
 * @param {string} text
 */
export function parseTime(text) {
  const relative = /^(?:now|([-+][\d.]+)([smhd]))$/.exec(text);
  if (relative) {
    const unit = { s: SECOND, m: MINUTE, h: HOUR }[relative[2]] ?? DAY;
    return Date.now() + Number(relative[1] ?? 0) * unit;
  }
  const parts = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::[\d.]+)?)(Z|[-+]\d\d:\d\d)?)?$/.exec(text);
  return parts ? Date.parse(`${parts[1]}T${parts[2] ?? "00:00"}${parts[3] ?? "Z"}`) : Number.NaN;
}
