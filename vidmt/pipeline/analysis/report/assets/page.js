"use strict";

const PAGE = 20;
const BOXES_AT_REST = 5;
const FIELDS = {
  id: "Id", source: "Source", target: "Reference", other_targets: "Other references",
  all: "Translation",
  text_only: "Text-only twin", withheld_video: "Video withheld", wrong_video: "Wrong video",
};

const byId = (id) => document.getElementById(id);
const rows = JSON.parse(byId("rows").textContent);
const haystacks = new Map(rows.map((row) => [row, Object.keys(FIELDS).map((key) => row[key]).join("\n").toLowerCase()]));
const clips = new Map();
const arrivals = new Map();
let matches = rows;
let first = 0;

// All of the user's text enters the page here, and only as text.
function add(parent, tag, className = "", text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text }));
}

function clipLoaded(id, clip) {
  arrivals.get(id)(clip);
}

function loadClip(row) {
  if (!clips.has(row.clip)) {
    clips.set(row.clip, new Promise((resolve) => arrivals.set(row.clip, resolve)));
    add(document.head, "script").src = `clips/${row.file}.js`;
  }
  return clips.get(row.clip);
}

function drawTiles(parent, clip) {
  const strip = add(parent, "div", "tiles");
  if (!clip.rows) add(strip, "span", "quiet", "This clip has no features.");
  const tiles = (clip.rows || []).map((row, place) => {
    const tile = add(strip, "div", "tile");
    (clip.boxes?.[place] || []).forEach(([left, top, right, bottom], rank) => {
      const inset = [top, 1 - right, 1 - bottom, left].map((share) => `${100 * share}%`).join(" ");
      add(tile, "div", rank < BOXES_AT_REST && right > left ? "box" : "box minor").style.inset = inset;
    });
    if (clip.grid) {
      // In a corner and not over the picture, since the encoder may have seen only its centre.
      const grid = add(tile, "div", "grid");
      grid.style.gridTemplateColumns = `repeat(${clip.grid}, 1fr)`;
      for (let patch = 0; patch < clip.grid ** 2; patch++) add(grid, "div", "patch");
    }
    add(tile, "small", "", clip.times ? `${clip.times[place]} s` : `${row + 1}`);
    if (clip.picture) {
      const count = clip.rows.length;
      tile.style.background = `url(clips/${clip.picture}) ${(100 * place) / Math.max(1, count - 1)}% 0 / ${100 * count}% 100%`;
    }
    return tile;
  });
  if (clip.picture) {
    const picture = Object.assign(new Image(), { src: `clips/${clip.picture}` });
    picture.onload = () => strip.style.setProperty("--aspect", picture.width / tiles.length / picture.height);
  }
  return tiles;
}

// The tile that is nearest in time to a row of any stream.
function tileOf(clip, stream, row) {
  const moment = (row + 0.5) / clip.lengths[stream];
  const distances = clip.rows.map((own) => Math.abs((own + 0.5) / clip.lengths[clip.lead] - moment));
  return distances.indexOf(Math.min(...distances));
}

// What one output word lights up, and how brightly.
function lights(word, attention, clip, parts) {
  const streams = Object.entries(attention.streams).map(([name, words]) => [name, words[word]]);
  const total = streams.reduce((sum, [, { share }]) => sum + share, 0) || 1;
  const lit = new Map();
  const light = (element, weight) => element && lit.set(element, (lit.get(element) || 0) + weight);
  for (const [name, { share, at }] of streams) {
    light(parts.streams[name], share / total);
    for (const [row, box, weight] of at) {
      if (name === "text") {
        light(parts.tokens[row], weight / at[0][2]);
        continue;
      }
      const place = tileOf(clip, name, row);
      light(parts.tiles[place], (2 * weight) / total);
      if (name === "objects" && clip.rows[place] === row) {
        light(parts.tiles[place].querySelectorAll(".box")[box], weight / at[0][2]);
      }
      if (name === "appearance") light(parts.tiles[place].querySelectorAll(".patch")[box], weight / at[0][2]);
    }
  }
  return lit;
}

function makePointable(card, cells, attention, clip, parts) {
  const bars = add(parts.side, "div", "streams");
  parts.streams = Object.fromEntries(Object.keys(attention.streams).map((name) => [name, add(bars, "span", "stream", name)]));
  add(cells.all.parentNode, "dt", "", "Read as");
  const read = add(cells.all.parentNode, "dd", "quiet");
  parts.tokens = attention.source.map((token) => add(read, "span", "token", `${token.trim()} `));
  cells.all.replaceChildren();
  attention.words.forEach((text, word) => {
    const span = Object.assign(add(cells.all, "span", "word", text), { tabIndex: 0 });
    const point = (on) => () => {
      card.classList.toggle("pointing", on);
      lights(word, attention, clip, parts).forEach((weight, element) => element.style.setProperty("--weight", on ? weight : 0));
    };
    span.onmouseenter = span.onfocus = point(true);
    span.onmouseleave = span.onblur = point(false);
  });
}

async function drawCard(row) {
  const card = add(byId("cards"), "article", "card");
  const list = add(card, "dl");
  const cells = {};
  for (const [key, name] of Object.entries(FIELDS)) {
    if (row[key] == null) continue;
    add(list, "dt", "", name);
    cells[key] = add(list, "dd", key === "id" ? "quiet" : key, row[key]);
  }
  const side = add(card, "div");
  const clip = await loadClip(row);
  const tiles = drawTiles(side, clip);
  if (clip.attention[row.id]) makePointable(card, cells, clip.attention[row.id], clip, { side, tiles });
}

function show(start) {
  first = start;
  const page = matches.slice(first, first + PAGE);
  byId("cards").replaceChildren();
  page.forEach(drawCard);
  byId("count").textContent = page.length ? `${first + 1} to ${first + page.length} of ${matches.length}` : "Nothing matches";
  byId("previous").disabled = first === 0;
  byId("next").disabled = first + PAGE >= matches.length;
}

function filter() {
  const needle = byId("search").value.trim().toLowerCase();
  matches = rows.filter((row) => haystacks.get(row).includes(needle));
  if (byId("order").value === "change") matches.sort((a, b) => b.change - a.change);
  show(0);
}

function turn(pages) {
  show(first + pages * PAGE);
  byId("browser").scrollIntoView();
}

byId("search").oninput = byId("order").onchange = filter;
byId("previous").onclick = () => turn(-1);
byId("next").onclick = () => turn(1);
filter();
