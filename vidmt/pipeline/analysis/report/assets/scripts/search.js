// Which rows the list shows, and in what order.

// The video has changed nothing in a sentence that had none, whatever the twin wrote.
function rivalOf(row, state) {
  return (!row.missing && row.rivals[state.against]) || { text: row.translation, change: 0, gain: 0 };
}

const FILTERS = {
  all: () => true,
  changed: (row, state) => rivalOf(row, state).text !== row.translation,
  better: (row, state) => rivalOf(row, state).gain > 0,
  worse: (row, state) => rivalOf(row, state).gain < 0,
  missing: (row) => Boolean(row.missing),
};

const SORT_KEYS = {
  change: (rival) => -rival.change,
  gain: (rival) => -rival.gain,
  loss: (rival) => rival.gain,
};

const folded = (text) => text.normalize("NFC").toLowerCase();

function searchableText(row) {
  const written = Object.values(row.rivals).map((rival) => rival.text);
  const texts = [row.id, row.source, ...row.references, row.contrast, row.translation, ...written];
  return (row.searchable ??= folded(texts.join("\n")));
}

function searchRows(search) {
  const needle = folded(search.trim());
  return needle ? rows.filter((row) => searchableText(row).includes(needle)) : rows;
}

function filterAndSort(found, state) {
  const reason = state.show === "missing" && state.reason;
  const kept = found.filter((row) => FILTERS[state.show](row, state) && (!reason || row.missing === reason));
  const key = SORT_KEYS[state.order];
  return key ? kept.sort((a, b) => key(rivalOf(a, state)) - key(rivalOf(b, state))) : kept;
}
