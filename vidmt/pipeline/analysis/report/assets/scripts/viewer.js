// A clip beside its sentence: a stage that shows one frame or plays, and strips of all the frames.

const SEEK_MARGIN = 1e-4; // seconds, against a player's rounding down to the frame before
const LOST = "Copy the report's whole folder, or run `vidmt report` again.";

// A video loads only as it nears the screen, so that typing and paging stay quick.
const nearScreen = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((each) => each.isIntersecting)) {
      nearScreen.unobserve(target);
      target.src = target.dataset.src;
    }
  },
  { rootMargin: "200px" },
);

class Viewer {
  constructor(parent, clip, toggleSize) {
    this.clip = clip;
    this.look = null;
    this.root = add(parent, "div", "viewer");
    this.root.style.setProperty("--aspect", clip.sheet?.aspect ?? 16 / 9);
    if (clip.preview || grid || clip.streams.objects?.boxes) this.addStage(toggleSize);
    this.tiles = clip.frames.length > 1 ? this.addStrips() : [];
    if (!clip.preview) this.note("No pictures: the video was not at hand.");
    else if (!clip.sheet) this.note(`This clip's frames are lost. ${LOST}`, "problem");
    this.light(null);
    this.show(clip.frames[0]);
  }

  addStage(toggleSize) {
    this.stage = add(this.root, "div", "stage picture");
    if (this.clip.preview?.video) this.addVideo();
    this.overlay = add(this.stage, "div", "overlay");
    const bar = add(this.root, "div", "bar");
    if (this.video) {
      this.playButton = add(bar, "button", "small play", "Play");
      this.playButton.onclick = () => (this.video.paused ? this.play() : this.video.pause());
    }
    const enlarge = add(bar, "button", "small enlarge", "Enlarge");
    enlarge.onclick = this.stage.onclick = () => (enlarge.textContent = toggleSize() ? "Shrink" : "Enlarge");
    this.caption = add(bar, "span", "caption quiet");
  }

  addVideo() {
    const video = (this.video = add(this.stage, "video"));
    Object.assign(video, { muted: true, playsInline: true });
    video.dataset.src = `clips/${this.clip.preview.video}`;
    nearScreen.observe(video);
    video.onplay = video.onpause = () => (this.playButton.textContent = video.paused ? "Play" : "Pause");
    video.ontimeupdate = () => video.paused || this.followVideo();
    video.onended = () => this.show(this.frame);
    video.onerror = () => {
      video.remove();
      this.playButton.remove();
      this.video = null;
      this.note("This clip cannot be played: its file is lost, or this browser lacks H.264.", "problem");
    };
  }

  addStrips() {
    const strips = new Map();
    const tiles = this.clip.frames.map((frame) => {
      if (!strips.has(frame.strip)) {
        if (frame.strip) add(this.root, "div", "quiet", `${frame.strip}, row by row`);
        strips.set(frame.strip, add(this.root, "div", "strip"));
      }
      const tile = add(strips.get(frame.strip), "button", "tile picture");
      Object.assign(tile, { title: frame.label, onclick: () => this.show(frame) });
      this.paint(tile, frame);
      return { frame, tile, overlay: add(tile, "span", "overlay"), glow: add(tile, "span", "glow") };
    });
    for (const strip of strips.values()) strip.style.setProperty("--tiles", strip.childElementCount);
    steerByArrows(tiles.map(({ tile }) => tile));
    return tiles;
  }

  note(text, kind = "quiet") {
    add(this.root, "p", `note ${kind}`, text);
  }

  paint(element, { picture }) {
    const { url, columns, lines } = this.clip.sheet ?? {};
    const at = (place, places) => `${(100 * place) / Math.max(1, places - 1)}%`;
    const position = `${at(picture % columns, columns)} ${at(Math.floor(picture / columns), lines)}`;
    const size = `${100 * columns}% ${100 * lines}%`;
    element.style.background = url && picture !== undefined ? `url("${url}") ${position} / ${size}` : "";
  }

  // Browsers allow only so many players, and free one late unless it is emptied.
  close() {
    if (!this.video) return;
    nearScreen.unobserve(this.video);
    this.video.removeAttribute("src");
    this.video.load();
  }

  markCurrent(frame) {
    for (const each of this.tiles) each.tile.setAttribute("aria-current", each.frame === frame);
  }

  // Stops on one frame, with its boxes.
  show(frame) {
    this.frame = frame;
    if (!this.stage) return;
    this.markCurrent(frame);
    this.paint(this.stage, frame);
    drawOverlay(this.overlay, this.clip, frame, this.look);
    const weight = this.look && weightOfFrame(this.clip, frame, this.look.weights);
    this.caption.textContent = [frame.label, weight && `${percent(weight)} of the attention`].filter(Boolean).join(" · ");
    if (!this.video) return;
    this.video.pause();
    this.video.hidden = frame.time === undefined;
    this.video.currentTime = (frame.time ?? 0) + SEEK_MARGIN;
  }

  // Boxes are true of their own frame only, so none are drawn over the moving picture.
  play() {
    this.overlay.replaceChildren();
    this.video.hidden = false;
    if (!this.look && this.frame === this.clip.frames[0] && !this.video.played.length) this.video.currentTime = 0;
    this.video.play().catch(() => {}); // a pause may come before it starts
  }

  followVideo() {
    const now = this.video.currentTime;
    this.caption.textContent = `${now.toFixed(1)} s`;
    this.markCurrent(this.clip.frames.findLast((frame) => frame.time <= now));
  }

  // Lights what a word attended to, and goes to its frame. A clip that plays goes on, unless `stop`.
  light(weights, stop = false) {
    const peaks = Object.entries(weights ?? {}).map(([name, own]) => [name, largest(own)]);
    this.look = weights && { weights, peaks: Object.fromEntries(peaks) };
    const totals = this.clip.frames.map((frame) => (weights ? weightOfFrame(this.clip, frame, weights) : 0));
    const most = largest(totals);
    this.tiles.forEach(({ frame, overlay, glow }, place) => {
      glow.style.opacity = totals[place] / (most || 1);
      if (weights) drawOverlay(overlay, this.clip, frame, this.look);
      else overlay.replaceChildren();
    });
    const frame = most ? this.clip.frames[totals.indexOf(most)] : this.frame;
    if (frame && (stop || !this.video || this.video.paused)) this.show(frame);
  }
}
