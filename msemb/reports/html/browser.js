// The sense browser. Words and corpus text are inserted only as text nodes, never as markup.
"use strict";

const ENTRIES = JSON.parse(document.getElementById("data").textContent);
const ENTRIES_BY_WORD = new Map(ENTRIES.map((entry) => [entry.word, entry]));
const MAX_LISTED_WORDS = 200;
// Based on the Okabe-Ito colorblind-safe palette.
const SENSE_COLORS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#8C6D31", "#555555"];
const searchInput = document.getElementById("search");
const searchStatus = document.getElementById("search-status");
const wordList = document.getElementById("word-list");
const wordView = document.getElementById("word-view");
let selectedEntry = ENTRIES[0];

function createElement(tag, attributes, ...children) {
  const isSvg = ["svg", "g", "circle", "text"].includes(tag);
  const node = isSvg ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const getColorStyle = (senseId) => `--sense-color: ${SENSE_COLORS[senseId % SENSE_COLORS.length]};`;
const getWordHash = (word) => `#word=${encodeURIComponent(word)}`;
const formatCount = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const normalizeText = (text) =>
  text.normalize("NFC").toLowerCase().replaceAll("i\u0307", "i").replace(/[\u2018\u2019\u02bc]/g, "'");
const computeMedian = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

function createShareBar(entry) {
  const segments = entry.senses.map((sense, senseId) =>
    createElement("i", { style: `${getColorStyle(senseId)} flex: ${sense.percent || 0.5}` }),
  );
  return createElement("span", { class: "share-bar" }, ...segments);
}

// Return comma-separated nodes for [word, senseId] pairs. A word that has an entry becomes a link.
function createWordLinks(wordSenses) {
  return wordSenses.flatMap(([word, senseId], index) => {
    const title = senseId == null ? word : `${word}#${senseId}`;
    const node = ENTRIES_BY_WORD.has(word) ? createElement("a", { href: getWordHash(word), title }, word) : word;
    return [index ? ", " : "", node];
  });
}

function createExample([left, word, right, source]) {
  const target = createElement("mark", {}, word);
  return createElement("blockquote", { dir: "auto" }, left, target, right, " ", createElement("cite", {}, source));
}

function createSenseCard(entry, sense, senseId) {
  const wrapWords = (words) => words?.map((word) => [word]);
  const wordsByLabel = {
    substitutes: wrapWords(sense.substitutes),
    neighbors: sense.neighbors,
    collocations: wrapWords(sense.collocations),
    context: wrapWords(sense.contextWords),
  };
  const listItems = Object.entries(wordsByLabel)
    .filter(([, words]) => words?.length)
    .flatMap(([label, words]) => [createElement("dt", {}, label), createElement("dd", {}, ...createWordLinks(words))]);
  const subtitle = [`${sense.percent}%`, !sense.name && sense.gloss].filter(Boolean).join(" · ");
  const name = sense.name ? createElement("span", { class: "name" }, sense.name) : "";
  const card = createElement(
    "div",
    { class: "sense", style: getColorStyle(senseId) },
    createElement("h3", {}, `${entry.word}#${senseId}`, name, createElement("span", {}, subtitle)),
    createElement("dl", {}, ...listItems),
    ...(sense.examples ?? []).map(createExample),
  );
  card.addEventListener("mouseenter", () => highlightSense(senseId));
  card.addEventListener("mouseleave", () => highlightSense(null));
  return card;
}

// Dim the points of all other senses in the scatter plot. null removes the highlight.
function highlightSense(senseId) {
  wordView.querySelectorAll(".scatter-plot g").forEach((group, groupIndex) => {
    group.classList.toggle("dimmed", senseId !== null && groupIndex !== senseId);
  });
}

function createScatterPlot(entry) {
  const pointsBySense = entry.senses.map(({ coordinates }) =>
    coordinates.flatMap((x, index) => (index % 2 ? [] : [{ cx: x, cy: coordinates[index + 1] }])),
  );
  const groups = pointsBySense.map((points, senseId) => {
    const circles = points.map((point) => createElement("circle", { ...point, r: 1.3 }));
    return createElement("g", { style: getColorStyle(senseId) }, ...circles);
  });
  const labels = pointsBySense.flatMap((points, senseId) => {
    if (!points.length) return [];
    const x = computeMedian(points.map(({ cx }) => cx));
    const y = computeMedian(points.map(({ cy }) => cy)) + 2;
    return [createElement("text", { x, y }, `#${senseId}`)];
  });
  const pointCount = pointsBySense.flat().length;
  const caption = `${formatCount(pointCount, "context")} on their first two principal components, colored by sense.`;
  const attributes = { viewBox: "-6 -6 111 111", role: "img", "aria-label": caption };
  const svg = createElement("svg", attributes, ...groups, ...labels);
  return createElement("figure", { class: "scatter-plot" }, svg, createElement("figcaption", {}, caption));
}

function renderSelectedWord() {
  const { word, count, senses, stability, notes = [] } = selectedEntry;
  const subtitle = [
    formatCount(senses.length, "sense"),
    count && formatCount(count, "occurrence"),
    stability && `stability ${stability}`,
  ].filter(Boolean);
  const cards = senses.map((sense, senseId) => createSenseCard(selectedEntry, sense, senseId));
  const plot = senses[0].coordinates ? createScatterPlot(selectedEntry) : "";
  const hints = senses[0].neighbors?.length ? [] : [`For neighbors and stability, generate the report with words=${word}`];
  wordView.replaceChildren(
    createElement("h3", {}, word, createElement("span", {}, subtitle.join(", "))),
    createShareBar(selectedEntry),
    createElement("div", { class: "details" }, createElement("div", { class: "senses" }, ...cards), plot),
    ...[...notes, ...hints].map((note) => createElement("p", { class: "note" }, note)),
  );
  for (const link of wordList.children) link.classList.toggle("selected", link.hash === getWordHash(word));
}

// Return the exact match first, then prefix matches, then other substring matches.
function searchEntries(query) {
  if (!query) return ENTRIES;
  const getRank = ({ word }) => (normalizeText(word) === query ? 0 : normalizeText(word).startsWith(query) ? 1 : 2);
  return ENTRIES.filter(({ word }) => normalizeText(word).includes(query)).sort((a, b) => getRank(a) - getRank(b));
}

function renderSearchResults() {
  const entries = searchEntries(normalizeText(searchInput.value.trim()));
  const links = entries.slice(0, MAX_LISTED_WORDS).map((entry) =>
    createElement("a", { href: getWordHash(entry.word) }, createElement("span", {}, entry.word), createShareBar(entry)),
  );
  wordList.replaceChildren(...links);
  wordList.scrollTop = 0;
  searchStatus.textContent = entries.length
    ? `${entries.length > MAX_LISTED_WORDS ? `First ${MAX_LISTED_WORDS} of ` : ""}${formatCount(entries.length, "word")}`
    : "No matching word. It may have only one sense, or be too rare.";
  selectedEntry = entries[0] ?? selectedEntry;
  renderSelectedWord();
}

function selectWordFromHash() {
  const entry = ENTRIES_BY_WORD.get(new URLSearchParams(location.hash.slice(1)).get("word"));
  if (!entry) return;
  selectedEntry = entry;
  renderSelectedWord();
  if (wordView.getBoundingClientRect().top < 0) wordView.scrollIntoView();
}

searchInput.addEventListener("input", () => {
  // Clear the hash, since a link to the current hash would not fire "hashchange".
  history.replaceState(null, "", "#");
  renderSearchResults();
});
window.addEventListener("hashchange", selectWordFromHash);
renderSearchResults();
selectWordFromHash();
