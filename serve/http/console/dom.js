// Strings become text nodes here, and nothing in the console parses HTML.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat().filter(Boolean));
  return made;
}

export const modelName = ({ name, version }) => (version ? `${name}/${version}` : name);

export const badge = (text, kind = "") => element("span", { className: `badge ${kind}` }, text);

export function showProblem(text) {
  byId("problem").hidden = !text;
  byId("problem-text").textContent = text;
  if (text) byId("problem").scrollIntoView({ block: "nearest" });
}

/** An action that shows its failure, and is cancelled when it is started again, so no stale answer is drawn. */
export function latest(action) {
  let running;
  return async () => {
    running?.abort();
    const { signal } = (running = new AbortController());
    try {
      await action(signal);
      showProblem("");
    } catch (error) {
      if (!signal.aborted) showProblem(error.message);
    }
  };
}
