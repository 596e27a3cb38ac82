// One entry of the list: a sentence with its translations, and its clip.

class Card {
  // `onKeep` is told the number of the word that a click keeps lit, or null.
  constructor(parent, row, state, onKeep) {
    Object.assign(this, { row, onKeep, words: [], kept: null });
    this.root = add(parent, "article", "card");
    this.list = add(this.root, "dl");
    this.side = add(this.root, "div", "side");
    const link = add(this.field("Id", "id"), "a", "", row.id);
    link.href = addressOf({ ...state, page: 1, sentence: row.id, word: "" });
    if (row.translation !== null) this.addTexts(state.against);
    if (row.missing) add(this.side, "p", "missing", `Translated without video (${row.missing})`);
    this.ready = this.addClip();
  }

  field(name, className, text = "") {
    add(this.list, "dt", "", name);
    return Object.assign(add(this.list, "dd", className, text), { dir: "auto" });
  }

  addTexts(against) {
    const { source, references, contrast, translation, rivals: others } = this.row;
    this.source = this.field("Source", "source", source);
    references.forEach((text) => this.field("Reference", "reference", text));
    if (contrast) this.field("Contrast", "contrast", contrast);
    this.translation = this.field("Translation", "translation");
    this.ranges = others[against] ? differingRanges(translation, others[against].text) : [];
    addMarked(this.translation, translation, this.ranges);
    for (const key of Object.keys(rivals).filter((key) => others[key])) {
      const { text, gain } = others[key];
      const line = this.field(rivals[key], `rival ${key}`);
      addMarked(add(line, "span", "text"), text, differingRanges(text, translation));
      if (gain) add(line, "small", "quiet", `chrF ${Math.abs(gain).toFixed(1)} ${gain > 0 ? "lower" : "higher"}`);
    }
  }

  async addClip() {
    const clip = await loadClip(this.row.script);
    if (!clip) return add(this.side, "p", "problem", `This clip's file is not in clips/. ${LOST}`);
    if (clip.frames.length && this.root.isConnected) {
      this.viewer = new Viewer(this.side, clip, () => this.root.classList.toggle("enlarged"));
    }
    const attention = clip.attention[this.row.number];
    if (!attention) return;
    this.addTokens(attention.source);
    if (!Object.keys(attention.weights).length || !attention.words.length) return;
    this.weights = await weightsByWord(attention);
    this.addShares(Object.keys(attention.weights));
    this.addWords(attention.words);
  }

  // The source as the model read it: masked, split, and with its end token.
  addTokens(tokens) {
    const line = this.field("Read as", "tokens");
    this.source.after(line.previousSibling, line);
    this.tokens = tokens.map((token) => add(line, "span", "token", token.trim() || "␣"));
  }

  addShares(names) {
    const line = this.field("Attention", "shares");
    line.hidden = line.previousSibling.hidden = names.length === 1;
    this.shares = names.map((name) => [name, add(add(line, "span", "share", name), "b")]);
  }

  // Tokens that do not spell the translation, as when one is unknown, get a line of their own.
  // Those of a pretrained base may have "," for "，".
  addWords(words) {
    const [joined, { translation }] = [words.join(""), this.row];
    const alike = joined.trim().normalize("NFKC") === translation.normalize("NFKC");
    const spelt = alike && joined.trim().length === translation.length;
    const lead = joined.length - joined.trimStart().length;
    const text = spelt ? joined.slice(0, lead) + translation : joined;
    const line = spelt ? this.translation : this.field("Written as", "written");
    const ranges = spelt ? this.ranges.map((range) => range.map((at) => at + lead)) : [];
    line.replaceChildren();
    let end = 0;
    this.words = words.map((word, number) => {
      const start = (end += word.length) - word.trimStart().length;
      if (number) addMarked(line, text, ranges, end - word.length, start);
      const span = Object.assign(add(line, "span", "word"), { role: "button" });
      addMarked(span, text, ranges, start, end);
      span.onmouseenter = span.onfocus = () => this.light(number);
      span.onmouseleave = span.onblur = () => this.light(this.kept);
      span.onclick = () => this.onKeep(number === this.kept ? null : number);
      span.onkeydown = (event) => {
        if (event.key !== "Enter" && event.key !== " ") return;
        event.preventDefault();
        span.click();
      };
      return span;
    });
    steerByArrows(this.words.filter((span) => span.textContent));
  }

  keep(number) {
    this.kept = this.words[number] ? number : null;
    this.words.forEach((span, place) => span.setAttribute("aria-pressed", place === this.kept));
    this.light(this.kept, this.kept !== null);
  }

  light(number, stop = false) {
    if (!this.weights || (number === this.lit && !stop)) return;
    this.lit = number;
    const weights = this.weights[number] ?? null;
    this.words.forEach((span, place) => span.classList.toggle("lit", place === number));
    const strongest = largest(weights?.text ?? []) || 1;
    this.tokens.forEach((token, place) => {
      const weight = weights?.text?.[place] ?? 0;
      token.style.setProperty("--strength", weight / strongest);
      token.title = weights ? percent(weight) : "";
    });
    for (const [name, figure] of this.shares) {
      const share = weights ? sum(weights[name]) : 0;
      figure.parentNode.style.setProperty("--share", share);
      figure.textContent = weights ? percent(share) : "";
    }
    this.viewer?.light(weights, stop);
  }

  remove() {
    this.root.remove();
    this.viewer?.close();
  }
}
