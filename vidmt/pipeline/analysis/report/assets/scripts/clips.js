// Loading a clip's script, which holds the `ClipDetails` of clips.py, and its sheet of frames.

const clips = new Map();

// Each script calls this.
function clipLoaded(clip) {
  document.currentScript.clip = clip;
}

const settled = (element) => new Promise((resolve) => (element.onload = element.onerror = resolve));

// Gives nothing if the script is lost.
function loadClip(name) {
  if (!clips.has(name)) clips.set(name, readClip(name));
  return clips.get(name);
}

async function readClip(name) {
  const script = Object.assign(add(document.head, "script"), { src: `clips/${name}` });
  await settled(script);
  script.remove();
  const { clip } = script;
  return clip && { ...clip, frames: framesOf(clip), sheet: await readSheet(clip.preview) };
}

// Gives nothing if there is none, or it is lost.
async function readSheet(preview) {
  if (!preview) return null;
  const url = `clips/${preview.sheet}`;
  const image = Object.assign(new Image(), { src: url });
  await settled(image);
  const columns = Math.min(preview.times.length || 1, sheetColumns);
  const lines = Math.ceil((preview.times.length || 1) / columns);
  const aspect = image.naturalWidth / columns / (image.naturalHeight / lines);
  return image.naturalWidth ? { url, columns, lines, aspect } : null;
}

// Rows of different streams share a frame if they have the same time. A frame has its `rows` by
// stream, and its `picture` on the sheet. Rows without times form a `strip` of their stream's own.
function framesOf({ streams, preview }) {
  const still = preview?.times.length === 0;
  const frames = new Map();
  const timed = (time) => ({ time, label: still ? "" : `${+time.toFixed(2)} s`, strip: "", rows: {} });
  preview?.times.forEach((time, picture) => frames.set(time, { ...timed(time), picture }));
  for (const [name, { rows, times }] of Object.entries(streams)) {
    rows.forEach((row, place) => {
      const key = times ? times[place] : `${name} ${row}`;
      if (!frames.has(key)) {
        frames.set(key, times ? timed(key) : { label: `row ${row + 1}`, strip: name, rows: {} });
      }
      frames.get(key).rows[name] = place;
    });
  }
  if (still && !frames.size) frames.set(0, timed(0));
  if (still) frames.forEach((frame) => (frame.picture = 0));
  return [...frames.values()].sort((a, b) => a.strip.localeCompare(b.strip) || a.time - b.time || 0);
}
