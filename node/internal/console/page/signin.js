// Signing in with a token.

import { access, hasToken, json, Refusal, setToken } from "./api.js";
import { byId, onSubmit, say, typed } from "./dom.js";
import { inWords } from "./tasks.js";

/**
 * Asks for a token whenever the node wants one, and loads the page again once it has one that is good.
 * Returns whether the page may go on.
 * @param {import("./libraries.js").Settings} settings
 */
export function startSignIn({ auth }) {
  const dialog = typed("sign-in", HTMLDialogElement);
  const ask = (/** @type {string} */ why) => {
    setToken(null);
    say("sign-in-error", why);
    if (!dialog.open) dialog.showModal();
  };
  dialog.onclose = () => dialog.showModal(); // there is nothing behind it
  access.addEventListener("refused", (event) => dialog.open || ask(inWords(/** @type {CustomEvent} */ (event).detail)));
  onSubmit("sign-in-form", async () => {
    const token = typed("token", HTMLInputElement).value.trim();
    if (!/^[!-~]+$/.test(token)) return ask("That has a character that no token has.");
    setToken(token);
    try {
      await json("streams");
      location.reload();
    } catch (error) {
      ask(error instanceof Refusal && error.status === 403 ? `This token cannot read: ${error.message}` : inWords(error));
    }
  });
  byId("sign-out").hidden = !hasToken();
  byId("sign-out").onclick = () => {
    setToken(null);
    location.reload();
  };
  if (auth && !hasToken()) ask("");
  return !dialog.open;
}
