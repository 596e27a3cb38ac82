// Copying a table, and showing that a wide one scrolls.

for (const button of document.querySelectorAll("[data-copy]")) {
  const label = button.textContent;
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(button.dataset.copy);
      button.textContent = "Copied";
      setTimeout(() => (button.textContent = label), 1500);
    } catch {
      // A page that is served over plain HTTP has no clipboard.
      const table = button.closest(".table");
      const area = table.querySelector("textarea") ?? add(table, "textarea");
      Object.assign(area, { value: button.dataset.copy, readOnly: true, rows: 8 }).select();
    }
  };
}

for (const box of document.querySelectorAll(".scroll")) {
  const mark = () => {
    const beyond = box.scrollWidth - box.clientWidth;
    box.parentNode.classList.toggle("continues", box.scrollLeft < beyond - 1);
    box.tabIndex = beyond > 0 ? 0 : -1;
  };
  box.onscroll = mark;
  new ResizeObserver(mark).observe(box);
}
