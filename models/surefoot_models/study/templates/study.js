"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const stage = document.getElementById("screen");
const progress = document.getElementById("progress");
const rows = [];

// A balanced Latin square: each condition comes once in each position, and once straight after each other condition.
const ORDERS = [[0, 1, 3, 2], [1, 2, 0, 3], [2, 3, 1, 0], [3, 0, 2, 1]];
const GROUPS = 2 * 2 * ORDERS.length;
const ARROWS = { up: "↑", down: "↓", left: "←", right: "→", stay: "•" };
const DIFFICULTIES = { 1: "1 very easy", 2: "2 easy", 3: "3 medium", 4: "4 hard", 5: "5 very hard" };
const DOUBLE_CLICK_MS = 300;

const query = new URLSearchParams(location.search);
const [randomName, randomGroup] = crypto.getRandomValues(new Uint32Array(2));
const participant = (query.get("participant") ?? "").replace(/[^\w-]/g, "_").replace(/^-/, "_").slice(0, 64)
  || `p${randomName.toString(36)}`;
const group = (/^\d{1,9}$/.test(query.get("group")) ? Number(query.get("group")) : randomGroup) % GROUPS;

/** The group fixes which block comes first, which of a condition's two policies goes in which, and their order. */
function blocks(group) {
  const kinds = group % 2 ? ["contrastive", "complete"] : ["complete", "contrastive"];
  const assignment = Math.floor(group / 2) % 2;
  const order = ORDERS[Math.floor(group / 4)];
  return kinds.map((kind, block) => {
    const conditions = block ? [...order].reverse() : order;
    const pick = (condition) => (condition + Math.floor(condition / 2) + assignment + (kind === "contrastive")) % 2;
    return { kind, items: conditions.map((condition) => data.items[2 * condition + pick(condition)]) };
  });
}

function record(row) {
  const correct = "expected" in row ? { correct: Number(row.answer === row.expected) } : {};
  rows.push({ version: data.version, participant, group, ...row, ...correct });
}

function element(name, properties) {
  return Object.assign(document.createElement(name), properties);
}

function template(name) {
  return document.getElementById(name).content.cloneNode(true);
}

function show(name, heading) {
  stage.replaceChildren(template(name));
  stage.dataset.screen = name;
  const title = stage.querySelector("h1");
  title.textContent = heading ?? title.textContent;
  title.tabIndex = -1;
  title.focus();
}

function drawMaze({ x, y }) {
  const cell = 18, edge = 26, size = data.maze.size, side = cell * size;
  const left = (column) => edge + cell * column, top = (row) => 2 + cell * (size - 1 - row);
  const box = (column, row, width, height, paint) =>
    `<rect x="${left(column)}" y="${top(row)}" width="${cell * width}" height="${cell * height}" ${paint}/>`;
  const parts = [box(x, size - 1, 1, size, 'fill="#fff3d6"'), box(0, y, size, 1, 'fill="#fff3d6"')];
  for (let index = 0; index < size; index++) {
    parts.push(
      `<path d="M${left(index)} 2v${side}M${edge} ${top(index)}h${side}" stroke="#d7dde4"/>`,
      `<text x="${left(index + 0.5)}" y="${side + 15}" text-anchor="middle">${index}</text>`,
      `<text x="${edge - 4}" y="${top(index) + 13}" text-anchor="end">${index}</text>`,
    );
  }
  parts.push(
    ...data.maze.obstacles.map(([column, row]) => box(column, row, 1, 1, 'fill="#3a4654"')),
    box(0, size - 1, size, size, 'fill="none" stroke="#3a4654" stroke-width="2"'),
    `<circle cx="${left(x + 0.5)}" cy="${top(y - 0.5)}" r="7" fill="#d55e00"/>`,
  );
  const caption = `The robot is at x = ${x}, y = ${y}`;
  stage.querySelector(".maze").innerHTML = `<svg viewBox="0 0 ${side + edge + 4} ${side + 20}" width="${side + edge + 4}"
    role="img" aria-label="The maze" font-size="10" fill="#5b6876">${parts.join("")}</svg><figcaption>${caption}</figcaption>`;
}

function showQuestion(heading, place, tree) {
  show("question", heading);
  drawMaze(place);
  const figure = stage.querySelector(".tree");
  if (tree) figure.innerHTML = tree;
  else figure.append(template("contrast-rule"));
}

/** Offer a button for each of {value: label}, and wait for one. */
function choose(name, prompt, labels) {
  const choices = element("fieldset", { name });
  choices.append(element("legend", { textContent: prompt }));
  stage.append(choices);
  const shown = performance.now();
  return new Promise((resolve) => {
    for (const [value, textContent] of Object.entries(labels)) {
      const onclick = (event) => {
        // The second half of a double click would otherwise answer whatever has appeared under the pointer.
        if (event.detail > 1 && performance.now() - shown < DOUBLE_CLICK_MS) return;
        choices.remove();
        resolve({ answer: value, milliseconds: Math.round(performance.now() - shown) });
      };
      choices.append(element("button", { value, textContent, onclick }));
    }
    if (name !== "next" || prompt) Object.assign(choices, { tabIndex: -1 }).focus();
  });
}

async function goOn(feedback = "") {
  await choose("next", feedback, { next: "Next" });
  progress.value += 1;
}

async function read(name) {
  show(name);
  await goOn();
}

function predict(prefix = "") {
  const labels = Object.fromEntries(data.actions.map((action) => [action, `${ARROWS[action]} ${action}`]));
  return choose("action", `${prefix}What does the robot do next?`, labels);
}

function feedback(answer, expected) {
  if (answer === expected) return `✓ Correct: ${expected}.`;
  return `✗ You chose ${answer}, and the answer is ${expected}${expected === "stay" ? ": its move is blocked" : ""}.`;
}

async function warmUp(phase, title, tree, tries) {
  for (const [index, question] of data[phase].entries()) {
    showQuestion(`${title}: question ${index + 1} of ${data[phase].length}`, question, tree);
    let response;
    for (let attempt = 1; attempt <= tries && response?.answer !== question.expected; attempt++) {
      response = await predict(attempt > 1 ? `✗ Not ${response.answer}. Try once more. ` : "");
      record({ phase, position: index + 1, attempt, ...question, ...response });
    }
    await goOn(feedback(response.answer, question.expected));
  }
}

async function memoryCheck(block) {
  show("memory");
  const labels = Object.fromEntries([...stage.querySelectorAll("li")].map((li) => [li.dataset.value, li.textContent]));
  const response = await choose("memory", "Which of these is the contrast policy?", labels);
  record({ phase: "memory", block, expected: "contrast", ...response });
  stage.append(template("contrast-rule"));
  await goOn(response.answer === "contrast" ? "✓ Correct." : "✗ Not quite. Please read it once more.");
}

async function runBlock({ kind, items }, block) {
  await read(`${kind}-intro`);
  for (const [index, { trees, ...question }] of items.entries()) {
    if (kind === "contrastive" && index === items.length / 2) await memoryCheck(block);
    showQuestion(`Part ${block} of 2: question ${index + 1} of ${items.length}`, question, trees[kind]);
    const response = await predict();
    const { answer: difficulty } = await choose("difficulty", "How hard was that?", DIFFICULTIES);
    record({ phase: "question", block, position: index + 1, explanation: kind, ...question, ...response, difficulty });
    await goOn(feedback(response.answer, question.expected));
  }
}

async function askPreference() {
  show("preference");
  const labels = { complete: "Complete trees", contrastive: "Contrastive trees" };
  const response = await choose("preference", "Which kind of explanation did you prefer?", labels);
  record({ phase: "preference", ...response, comment: document.getElementById("comment").value.trim() });
}

/** A spreadsheet would run a cell that starts like a formula, so such text gets an apostrophe. */
function csvCell(value = "") {
  const text = String(value).replace(/\s+/g, " ").replace(/^[=+\-@]/, "'$&");
  return /[",;]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function save() {
  const lines = [data.columns, ...rows.map((row) => data.columns.map((column) => row[column]))];
  const text = lines.map((cells) => `${cells.map(csvCell).join(",")}\r\n`).join("");
  show("done");
  progress.value = progress.max;
  const link = document.getElementById("save");
  link.href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" }));
  link.download = document.getElementById("file").textContent = `responses-${participant}.csv`;
  link.click();
}

async function run() {
  progress.max = document.querySelectorAll("template[id$=-intro]").length
    + data.practice.length + data.contrast.length + data.items.length + 3;
  show("instructions");
  drawMaze({ x: 3, y: 10 });
  stage.querySelector(".tree").innerHTML = data.practiceTree;
  await goOn();
  window.onbeforeunload = (event) => event.preventDefault();
  await read("practice-intro");
  await warmUp("practice", "Practice", data.practiceTree, data.tries);
  await read("contrast-intro");
  await warmUp("contrast", "The contrast policy", null, 1);
  for (const [index, block] of blocks(group).entries()) await runBlock(block, index + 1);
  await askPreference();
  window.onbeforeunload = null;
  save();
}

run();
