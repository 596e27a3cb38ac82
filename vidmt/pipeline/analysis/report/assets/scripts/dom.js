// Small helpers for building the page.

const byId = (id) => document.getElementById(id);
const percent = (share) => `${(100 * share).toFixed(share < 0.095 ? 1 : 0)}%`;
const count = (number) => number.toLocaleString("en");
const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);
const largest = (numbers) => numbers.reduce((most, each) => Math.max(most, each), 0);

// All of the user's text enters the page here, and only as text.
function add(parent, tag, className = "", text = "") {
  const element = Object.assign(document.createElement(tag), { className, textContent: text });
  return parent.appendChild(element);
}

// Makes a row of elements one stop for the Tab key, within which the arrow keys move.
function steerByArrows(elements) {
  elements.forEach((element, place) => {
    element.tabIndex = place ? -1 : 0;
    element.addEventListener("focus", () => {
      for (const each of elements) each.tabIndex = each === element ? 0 : -1;
    });
    element.addEventListener("keydown", (event) => {
      if (!arrowStep(event)) return;
      event.preventDefault();
      elements[place + arrowStep(event)]?.focus();
    });
  });
}

function arrowStep(event) {
  const plain = !(event.altKey || event.ctrlKey || event.metaKey || event.shiftKey);
  return (plain && { ArrowLeft: -1, ArrowRight: 1 }[event.key]) || 0;
}
