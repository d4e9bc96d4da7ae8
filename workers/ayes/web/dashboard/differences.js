// Shows a value with what sets it apart from another marked: an item of a list, a word, or a character.

import { h } from "./dom.js";

const MOST_PAIRS = 250_000; // Past this, all between the common start and the common end is marked.
const MOST_NAMED = 4;
const ITEMS = /"(?:[^"\\]|\\.)*"|[^",:[\]{}]+|./gsu;
const WORDS = /[\p{L}\p{M}\p{N}]+|./gsu;

const jsonOf = (value, isJsonText) => (isJsonText && typeof value === "string" ? value : JSON.stringify(value));

const hex = (character) => character.codePointAt(0).toString(16);

/** With escapes for the characters that cannot be seen. */
const visible = (text) => text.replace(/[\p{Cf}\p{Z}](?<! )/gu, (character) => `\\u{${hex(character)}}`);

/** A whole value, as JSON. */
export const quoted = (value, isJsonText = false) => h("bdi.value", visible(jsonOf(value, isJsonText)));

/** Like `quoted`, with marks on what `other` lacks, and the codes of letters that may only look like its own. */
export function compared(value, other, isJsonText = false) {
  const [own, theirs] = [value, other].map((each) => jsonOf(each, isJsonText));
  const tokens = (json) => json.match(own.startsWith('"') && theirs.startsWith('"') ? WORDS : ITEMS) ?? [];
  const pieces = aligned(tokens(own), tokens(theirs)).flatMap(narrowed);
  const suspects = pieces.filter(({ text, instead }) => instead && [...text].length <= [...instead].length + 1);
  const foreign = new Set(suspects.flatMap(({ text }) => text.match(/[^\0-\x7f\p{Cf}\p{Z}]/gu) ?? []));
  const code = (character) => `${character} is U+${hex(character).toUpperCase().padStart(4, "0")}`;
  return [
    h("bdi.value", pieces.map(({ text, instead }) => (instead === undefined ? visible(text) : text && h("mark", visible(text))))),
    foreign.size > 0 && h("span.quiet", " (", h("bdi", [...foreign].slice(0, MOST_NAMED).map(code).join(", ")), foreign.size > MOST_NAMED && ", …", ")"),
  ];
}

/** Cuts `own` into pieces by the longest common subsequence. One that differs has the other's text as `instead`. */
function aligned(own, theirs) {
  if (own.length * theirs.length > MOST_PAIRS) return [{ text: own.join(""), instead: theirs.join("") }];
  const longest = Array.from({ length: own.length + 1 }, () => new Uint16Array(theirs.length + 1));
  for (let i = own.length - 1; i >= 0; i--) {
    const worth = own[i].length > 1 ? 4 : 1; // A shared item or word says more than a shared comma.
    for (let j = theirs.length - 1; j >= 0; j--) {
      longest[i][j] = own[i] === theirs[j] ? longest[i + 1][j + 1] + worth : Math.max(longest[i + 1][j], longest[i][j + 1]);
    }
  }
  const pieces = [];
  for (let i = 0, j = 0; i < own.length || j < theirs.length; ) {
    const isShared = own[i] === theirs[j];
    if (!pieces.length || isShared === "instead" in pieces.at(-1)) pieces.push(isShared ? { text: "" } : { text: "", instead: "" });
    const piece = pieces.at(-1);
    if (isShared) [piece.text, j] = [piece.text + own[i++], j + 1];
    else if (j === theirs.length || (i < own.length && longest[i + 1][j] >= longest[i][j + 1])) piece.text += own[i++];
    else piece.instead += theirs[j++];
  }
  return pieces;
}

/** Takes the mark off the characters with which a piece and its counterpart both start or end. */
function narrowed(piece) {
  if (!piece.instead) return piece;
  const [own, theirs] = [[...piece.text], [...piece.instead]];
  const most = Math.min(own.length, theirs.length);
  let [start, end] = [0, 0];
  while (start < most && own[start] === theirs[start]) start++;
  while (start + end < most && own.at(-1 - end) === theirs.at(-1 - end)) end++;
  const middle = (characters) => characters.slice(start, characters.length - end).join("");
  return [{ text: own.slice(0, start).join("") }, { text: middle(own), instead: middle(theirs) }, { text: own.slice(own.length - end).join("") }];
}
