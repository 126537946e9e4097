// What the reader has chosen. It lives in the address, so that any view can be linked to.

const read = () => new URLSearchParams(location.hash.slice(1));

export const chosen = (name) => read().get(name);
export const chosenList = (name) => read().getAll(name);

/** The address with these choices changed. Null takes one away. */
export function addressWith(changes) {
  const choices = read();
  for (const [name, values] of Object.entries(changes)) {
    choices.delete(name);
    for (const value of [values ?? []].flat()) choices.append(name, value);
  }
  return `#${choices}`;
}

export function choose(changes) {
  history.replaceState(history.state, "", addressWith(changes));
  dispatchEvent(new Event("hashchange"));
}

/** Opening a run is one step in the history, however the reader moves about in it. */
export function openRun(changes) {
  history.pushState({ openedRun: true }, "", addressWith(changes));
  dispatchEvent(new Event("hashchange"));
}

export function closeRun() {
  if (history.state?.openedRun) history.back();
  else choose({ run: null, beside: null, find: null });
}
