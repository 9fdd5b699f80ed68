// The maze as a grid that can be walked with the mouse or the arrow keys. (0, 0) is at the bottom left.

import { h } from "../lib/dom.js";
import { legend } from "../ui/parts.js";

const MOVES = { up: [0, 1], down: [0, -1], left: [-1, 0], right: [1, 0] };
const KEYS = { ArrowUp: MOVES.up, ArrowDown: MOVES.down, ArrowLeft: MOVES.left, ArrowRight: MOVES.right };
const ARROWS = { up: "↑", down: "↓", left: "←", right: "→", stay: "•" };

/** `look(state)` gives a cell's `action` and whether that `differs` from the contrast. */
export function mazeGrid({ size, obstacles, goal }, look, onSelect) {
  const [walls, goals] = [obstacles, goal].map((places) => new Set(places.map(String)));
  const isInside = (x, y) => x >= 0 && y >= 0 && x < size && y < size;
  const isFree = (x, y) => isInside(x, y) && !walls.has(`${x},${y}`);
  const cells = new Map();
  let selected = null;

  function stateAt(x, y) {
    const blocked = Object.entries(MOVES).map(([move, [dx, dy]]) => [
      `blocked_${move}`,
      isFree(x + dx, y + dy) ? 0 : 1,
    ]);
    return { x, y, ...Object.fromEntries(blocked) };
  }

  function select(x, y) {
    if (selected) Object.assign(selected, { tabIndex: -1, ariaSelected: null });
    selected = Object.assign(cells.get(`${x},${y}`), { tabIndex: 0, ariaSelected: "true" });
    onSelect(stateAt(x, y));
  }

  /** Arrow keys jump over obstacles. */
  function step(event, x, y) {
    if (!KEYS[event.key]) return;
    event.preventDefault();
    const [dx, dy] = KEYS[event.key];
    do [x, y] = [x + dx, y + dy];
    while (walls.has(`${x},${y}`));
    cells.get(`${x},${y}`)?.focus();
  }

  function cell(x, y) {
    const place = `x ${x}, y ${y}`;
    if (!isFree(x, y)) return h("div", { role: "gridcell", class: "wall", "aria-label": `${place}: obstacle` });
    const { action, differs } = look(stateAt(x, y));
    const kinds = [goals.has(`${x},${y}`) && "goal", differs && "differs"].filter(Boolean);
    const attributes = { role: "gridcell", tabindex: -1, "aria-label": `${place}: ${[action, ...kinds].join(", ")}` };
    const listeners = { onfocus: () => select(x, y), onkeydown: (event) => step(event, x, y) };
    cells.set(`${x},${y}`, h("div", { ...attributes, ...listeners, class: kinds.join(" ") }, ARROWS[action]));
    return cells.get(`${x},${y}`);
  }

  const numbers = [...Array(size).keys()];
  const rows = numbers
    .map((y) =>
      h(
        "div",
        { role: "row" },
        numbers.map((x) => cell(x, y)),
      ),
    )
    .reverse();
  select(...[...cells.keys()][0].split(",").map(Number));
  return [
    h("div", { class: "maze", role: "grid", "aria-label": "Cells of the maze" }, rows),
    legend(["wall", "Obstacle"], ["goal", "Goal"], ["differs", "Differs from the contrast (bold arrow)"]),
  ];
}
