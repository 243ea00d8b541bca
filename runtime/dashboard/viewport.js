// Fits and zooms the graph. Where its cards would be too small to read, they give way to compact ones.

const SMALLEST_CARDS = 0.62;
// Compact cards at the first scale take about as much room as whole ones at the smallest.
const [LARGEST_COMPACT, SMALLEST_COMPACT, LARGEST] = [1.3, 0.05, 2];
export const STEP = 1.25;

export class Viewport {
  #scale = 1;
  #isFitted = true;

  // `canvas` takes the room of the scaled graph. `redraw` is called when the cards have moved.
  constructor(scroller, canvas, graph, redraw) {
    Object.assign(this, { scroller, canvas, graph, redraw });
    new ResizeObserver(() => this.refresh()).observe(scroller, { box: "border-box" });
    scroller.addEventListener("wheel", (event) => this.#onWheel(event), { passive: false });
    scroller.addEventListener("pointermove", (event) => {
      if (event.buttons === 1 && event.pointerType === "mouse") scroller.scrollBy(-event.movementX, -event.movementY);
    });
  }

  fit() {
    this.#isFitted = true;
    this.refresh();
  }

  // After the graph or the window has changed.
  refresh() {
    if (!this.graph.offsetWidth) return;
    if (this.#isFitted) {
      this.#isCompact = false;
      this.#isCompact = this.#fittingScale() < SMALLEST_CARDS;
      this.#scale = this.#fittingScale();
    }
    this.graph.style.transform = `scale(${this.#scale})`;
    this.canvas.style.width = `${Math.floor(this.graph.offsetWidth * this.#scale)}px`;
    this.canvas.style.height = `${Math.floor(this.graph.offsetHeight * this.#scale)}px`;
    this.redraw();
  }

  // The card nearest to the point, or else to the middle, stays where it is.
  zoom(factor, point = middleOf(this.scroller)) {
    const distance = (card) => Math.hypot(middleOf(card).x - point.x, middleOf(card).y - point.y);
    const [anchor] = [...this.graph.querySelectorAll(".stage")].sort((a, b) => distance(a) - distance(b));
    if (!anchor) return;
    const [before, wanted] = [middleOf(anchor), this.#scale * factor];
    if (this.#isCompact && wanted > LARGEST_COMPACT) [this.#isCompact, this.#scale] = [false, SMALLEST_CARDS];
    else if (!this.#isCompact && wanted < SMALLEST_CARDS) [this.#isCompact, this.#scale] = [true, LARGEST_COMPACT];
    else this.#scale = Math.min(Math.max(wanted, SMALLEST_COMPACT), LARGEST);
    this.#isFitted = false;
    this.refresh();
    this.scroller.scrollBy(middleOf(anchor).x - before.x, middleOf(anchor).y - before.y);
  }

  get #isCompact() {
    return this.graph.classList.contains("compact");
  }

  set #isCompact(value) {
    this.graph.classList.toggle("compact", value);
  }

  #fittingScale() {
    const { offsetWidth, offsetHeight } = this.scroller;
    return Math.min(1, (offsetWidth - 1) / this.graph.offsetWidth, (offsetHeight - 1) / this.graph.offsetHeight);
  }

  // A pinch on a touchpad arrives as the wheel with Ctrl.
  #onWheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    this.zoom(STEP ** Math.max(-1, Math.min(1, -event.deltaY / 50)), { x: event.clientX, y: event.clientY });
  }
}

function middleOf(element) {
  const box = element.getBoundingClientRect();
  return { x: box.x + box.width / 2, y: box.y + box.height / 2 };
}
