// The words in which two translations differ.

// A character of a script without spaces, a run of other letters and digits, or any other sign.
const UNSPACED = String.raw`\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}`;
const WORD = new RegExp(String.raw`(?:(?![${UNSPACED}])[\p{L}\p{N}\p{M}])+|\S\p{M}*`, "gu");

// The [start, end) of each run of words of `text` outside its longest common subsequence with `other`.
function differingRanges(text, other) {
  const words = [...text.matchAll(WORD)];
  const others = other.match(WORD) ?? [];
  const common = Array.from({ length: words.length + 1 }, () => new Uint16Array(others.length + 1));
  for (let i = words.length - 1; i >= 0; i--) {
    for (let j = others.length - 1; j >= 0; j--) {
      const same = words[i][0] === others[j];
      common[i][j] = same ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
    }
  }
  const ranges = [];
  let [j, inRun] = [0, false];
  words.forEach(({ 0: word, index }, i) => {
    while (j < others.length && word !== others[j] && common[i][j + 1] > common[i + 1][j]) j++;
    const differs = word !== others[j];
    if (!differs) j++;
    else if (inRun) ranges.at(-1)[1] = index + word.length;
    else ranges.push([index, index + word.length]);
    inRun = differs;
  });
  return ranges;
}

// Appends the characters of `text` from `start` to `end`, with those in the ranges marked.
function addMarked(parent, text, ranges, start = 0, end = text.length) {
  for (const range of ranges) {
    const [from, to] = [Math.max(range[0], start), Math.min(range[1], end)];
    if (from >= to) continue;
    parent.append(text.slice(start, from));
    add(parent, "mark", "", text.slice(from, to));
    start = to;
  }
  parent.append(text.slice(start, end));
}
