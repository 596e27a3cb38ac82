// The list of cards, drawn from the address, and the controls that change the address.

const PAGE_SIZE = 10;
const FIRST_PAGE = { page: 1, sentence: "", word: "" };
let [cards, page, pages] = [[], 1, 1];

function draw() {
  const state = readAddress();
  const found = searchRows(state.search);
  const matches = filterAndSort(found, state);
  // A sentence in the address decides the page.
  const place = state.sentence ? matches.findIndex((row) => row.id === state.sentence) : -1;
  pages = Math.max(1, Math.ceil(matches.length / PAGE_SIZE));
  const asked = place >= 0 ? Math.floor(place / PAGE_SIZE) + 1 : parseInt(state.page) || 1;
  page = Math.min(pages, Math.max(1, asked));
  const first = (page - 1) * PAGE_SIZE;

  cards.forEach((card) => card.remove());
  cards = matches.slice(first, first + PAGE_SIZE).map((row) => {
    const card = new Card(byId("cards"), row, state, (word) => keepLit(card, word));
    return card;
  });
  drawControls(state, found);
  const range = `${count(first + 1)} to ${count(first + cards.length)} of ${count(matches.length)}`;
  drawPagers(cards.length ? range : "Nothing matches");
  finish(cards, cards[place - first], state.word);
}

// What has to wait for the clips.
async function finish(drawn, chosen, word) {
  byId("cards").setAttribute("aria-busy", true);
  await Promise.all(drawn.map((card) => card.ready));
  if (drawn !== cards) return;
  if (cards.some((card) => card.words.length)) byId("hint").hidden = false;
  chosen?.root.classList.add("chosen");
  chosen?.keep(parseInt(word) - 1);
  chosen?.root.scrollIntoView();
  byId("cards").setAttribute("aria-busy", false);
}

function drawControls(state, found) {
  for (const key of ["search", "show", "reason", "against", "order"]) {
    if (controls[key].value !== state[key]) controls[key].value = state[key];
  }
  controls.reason.hidden = state.show !== "missing";
  for (const radio of controls.show) {
    radio.nextElementSibling.textContent = count(found.filter((row) => FILTERS[radio.value](row, state)).length);
  }
}

// The buttons are never `disabled`, which would drop the keyboard's focus.
function drawPagers(range) {
  for (const label of document.querySelectorAll(".count")) label.textContent = range;
  for (const button of document.querySelectorAll("[data-turn]")) {
    button.setAttribute("aria-disabled", !hasPage(page + Number(button.dataset.turn)));
  }
}

const hasPage = (number) => number >= 1 && number <= pages;

function turn(step) {
  if (!hasPage(page + step)) return;
  writeAddress({ ...FIRST_PAGE, page: page + step });
  draw();
  byId("browser").scrollIntoView();
}

function keepLit(chosen, word) {
  for (const card of cards) {
    card.keep(card === chosen ? word : null);
    card.root.classList.toggle("chosen", card === chosen && word !== null);
  }
  const kept = word === null ? { page } : { sentence: chosen.row.id, word: word + 1 };
  writeAddress({ ...FIRST_PAGE, ...kept }, { replace: true });
}

function onInput({ target: { name, value } }) {
  // A search is one step for Back, however many keys it took.
  const replace = name === "search" && Boolean(value && readAddress().search);
  writeAddress({ ...FIRST_PAGE, [name]: value }, { replace });
  draw();
}

function onKey(event) {
  const editing = event.target.closest("input, select, textarea, .scroll");
  if (event.defaultPrevented || editing) return;
  if (arrowStep(event)) turn(arrowStep(event));
  if (event.key === "Escape") keepLit(null, null);
  if (event.key === "/") {
    event.preventDefault();
    controls.search.focus();
  }
}

function onArrival() {
  draw();
  if (location.hash) byId("browser").scrollIntoView();
}

for (const reason of new Set(rows.map((row) => row.missing).filter(Boolean))) {
  add(controls.reason, "option", "", reason).value = reason;
}
for (const button of document.querySelectorAll("[data-turn]")) {
  button.onclick = () => turn(Number(button.dataset.turn));
}
byId("controls").onchange = (event) => event.target === controls.search || onInput(event);
controls.search.oninput = onInput;
byId("controls").onsubmit = (event) => event.preventDefault();
addEventListener("keydown", onKey);
addEventListener("popstate", onArrival);
onArrival();
