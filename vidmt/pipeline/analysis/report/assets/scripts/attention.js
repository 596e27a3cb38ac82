// The weights of attention.py, as shares of each word's attention.

async function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
  const inflated = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint16Array(await new Response(inflated).arrayBuffer());
}

// For each word, the weights of "text" and of each stream, which together add up to one.
async function weightsByWord({ words, weights }) {
  const names = Object.keys(weights);
  const tables = await Promise.all(Object.values(weights).map(unpack));
  return words.map((_, word) => {
    const own = tables.map((table) => {
      const places = table.length / words.length;
      return table.subarray(word * places, (word + 1) * places);
    });
    const total = sum(own.map(sum)) || 1;
    return Object.fromEntries(names.map((name, n) => [name, Float32Array.from(own[n], (w) => w / total)]));
  });
}

// A word's weights on one stream's boxes or patches in a frame. There are none if it is not read.
function weightsIn(clip, frame, weights, name) {
  const [row, places] = [frame.rows[name], clip.streams[name]?.places];
  return row === undefined || !weights[name] ? [] : weights[name].subarray(row * places, (row + 1) * places);
}

function weightOfFrame(clip, frame, weights) {
  return sum(Object.keys(frame.rows).map((name) => sum(weightsIn(clip, frame, weights, name))));
}
