// What is drawn over a frame: boxes, and the patches of a grid.

const BOXES_AT_REST = 5;
const LABELS_SHOWN = 3;
const FAINTEST_BOX = 0.1; // of the strongest box's weight
const HOTTEST_PATCH = 0.65; // its opacity, which leaves the picture visible

// `look` has a word's `weights`, and the `peaks` of each stream over the whole clip, which are
// drawn brightest. Without one, the detector's first boxes are drawn.
function drawOverlay(overlay, clip, frame, look) {
  overlay.replaceChildren();
  if (look && grid) drawPatches(overlay, clip, weightsIn(clip, frame, look.weights, "appearance"), look);
  const boxes = clip.streams.objects?.boxes?.[frame.rows.objects] ?? [];
  const weights = look ? weightsIn(clip, frame, look.weights, "objects") : [];
  const drawn = boxes
    .map((box, n) => box && { box, weight: weights[n], strength: weights[n] / look?.peaks.objects })
    .filter((each) => each && (!look || each.strength >= FAINTEST_BOX));
  if (look) drawn.sort((a, b) => b.weight - a.weight);
  drawn.slice(0, look ? Infinity : BOXES_AT_REST).forEach((each, rank) => drawBox(overlay, each, rank));
}

function drawBox(overlay, { box: [left, top, right, bottom, label, score], weight, strength }, rank) {
  const box = add(overlay, "div", weight ? "box lit" : "box");
  box.style.inset = [top, 1 - right, 1 - bottom, left].map((share) => `${100 * share}%`).join(" ");
  // Smaller boxes lie above larger ones, so that each can be pointed at.
  box.style.zIndex = Math.round(1000 * (1 - (right - left) * (bottom - top)));
  if (weight) box.style.setProperty("--strength", strength);
  box.classList.toggle("labelled", Boolean(weight) && rank < LABELS_SHOWN && strength >= 0.5);
  box.classList.toggle("at-right", left > 0.6);
  const figure = weight ? percent(weight) : score?.toFixed(2);
  add(box, "span", "label", [label ?? "box", figure].filter(Boolean).join(" · "));
}

function drawPatches(overlay, clip, weights, { peaks }) {
  if (!weights.length) return;
  const map = add(overlay, "div", "heat");
  map.style.gridTemplateColumns = `repeat(${grid.side}, 1fr)`;
  if (grid.crop) {
    const { share, square } = grid.crop;
    const aspect = square ? (clip.sheet?.aspect ?? 1) : 1;
    const sides = [share * Math.min(1, aspect), share / Math.max(1, aspect)];
    map.style.inset = sides.map((side) => `${50 * (1 - side)}%`).join(" ");
  } else {
    map.classList.add("aside"); // what part of the frame the patches cover is not known
  }
  for (const weight of weights) {
    const patch = Object.assign(add(map, "div", "patch"), { title: percent(weight) });
    patch.style.opacity = (HOTTEST_PATCH * weight) / (peaks.appearance || 1);
  }
}
