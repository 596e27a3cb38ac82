// The address holds all that the list shows, so that a link, a reload and Back return there.

const controls = byId("controls").elements;
const DEFAULTS = {
  search: "",
  show: "all",
  reason: "",
  against: Object.keys(rivals)[0] ?? "",
  order: "corpus",
  page: "1",
  sentence: "",
  word: "", // of that sentence, which is kept lit
};

// A value that no control offers, as in a link to another report, counts as the default.
function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const state = { ...DEFAULTS };
  for (const key of Object.keys(DEFAULTS)) {
    const choices = controls[key]?.length === undefined ? null : [...controls[key]];
    const offered = choices ? choices.some((each) => each.value === given.get(key)) : given.has(key);
    if (offered) state[key] = given.get(key);
  }
  return state;
}

function addressOf(state) {
  const changed = Object.entries(state).filter(([key, value]) => String(value) !== DEFAULTS[key]);
  return `#${new URLSearchParams(changed)}`;
}

// With `replace`, Back skips the state that is left.
function writeAddress(changes, { replace = false } = {}) {
  const address = addressOf({ ...readAddress(), ...changes });
  history[replace ? "replaceState" : "pushState"](null, "", address);
}
