// Failures are shown beside what failed, and stay until that same request succeeds.

import { byId, element } from "./dom.js";

const failed = new Set();

/** A mistake in a form. Sending the form again would not help, so it gets no button. */
export class FormError extends Error {}

/** Puts a notice before an element, and returns a function that shows an error there, or with none hides it. */
export function noticeBefore(id, retry) {
  const notice = element("div", { className: "notice error", role: "alert", hidden: true });
  byId(id).before(notice);
  return (error) => {
    notice.hidden = !error;
    failed.delete(retry);
    if (!error) return;
    const mayRetry = retry && !(error instanceof FormError);
    if (mayRetry) failed.add(retry);
    const again = mayRetry ? [element("button", { className: "quiet", onclick: () => retry() }, "Try again")] : [];
    notice.replaceChildren(element("span", {}, error.message), ...again);
    notice.scrollIntoView({ block: "nearest" });
  };
}

export const retryFailed = () => [...failed].forEach((retry) => retry());

/**
 * Wraps an action that fills an element. Starting it again cancels it, so no overtaken answer is drawn.
 * The element is marked as busy while the action runs, and as stale if it fails.
 */
export function filling(id, action) {
  let running;
  const start = async () => {
    running?.abort();
    const { signal } = (running = new AbortController());
    byId(id).ariaBusy = "true";
    const error = await action(signal).then(() => null, (failure) => failure);
    if (signal.aborted) return;
    byId(id).ariaBusy = null;
    byId(id).classList.toggle("stale", Boolean(error));
    show(error);
  };
  const show = noticeBefore(id, start);
  return start;
}
