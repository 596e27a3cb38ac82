// What page.py wrote: rows are the `Row`s of rows.py, and rivals the names of the other systems.
const { rows, rivals, grid, sheetColumns } = JSON.parse(document.getElementById("data").textContent);
