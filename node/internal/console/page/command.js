// Command lines, for a person to paste into a shell.

/**
 * Returns text as one word. Backslashes stay outside the quotes, where fish reads them as other shells do.
 * Characters that a terminal would act on, or would not show, are spelled as their bytes.
 * @param {string} text
 */
export function quote(text) {
  if (/^[\w.,:/+-]+$/.test(text)) return text;
  const spelled = (/** @type {string} */ hidden) =>
    Array.from(new TextEncoder().encode(hidden), (byte) => `\\${byte.toString(8).padStart(3, "0")}`).join("");
  const word = text.replace(/(['\\])|(\p{C}+)|[^'\\\p{C}]+/gu, (plain, escaped, hidden) => {
    if (escaped) return `\\${escaped}`;
    return hidden ? `$'${spelled(hidden)}'` : `'${plain}'`;
  });
  return word || "''";
}

/**
 * Returns the command that makes the same request.
 * @param {string[]} words after octrail
 * @param {import("./api.js").Request} request
 */
export function commandLine(words, { params = {}, body }) {
  const flags = Object.entries(params).flatMap(([name, values]) =>
    [values ?? ""].flat().flatMap((value) => (value === "" ? [] : [`--${name}`, String(value)])),
  );
  const command = ["octrail", ...words, ...flags].map(quote).join(" ");
  return typeof body === "string" ? `echo ${quote(body)} | ${command} --within -` : command;
}

/**
 * Returns the value of --addr that reaches this node, or "" if the default does.
 * @param {import("./libraries.js").Settings} settings
 */
export function addrOf({ grpc_port }) {
  const addr = `${location.hostname}:${grpc_port}`;
  return /^(127\.0\.0\.1|localhost):(7420)?$/.test(addr) ? "" : addr;
}
