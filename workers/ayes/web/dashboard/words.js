// Numbers, times and values, as people read them.

import { now } from "./api.js";
import { h } from "./dom.js";

// Each unit is used from twice its length, so that rounding down never hides half of the time.
const UNITS = [["days", 86_400], ["h", 3600], ["min", 60]];

export const number = (value) => value.toLocaleString("en");

export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

/** Rounded down, so that no share seems to reach a threshold that it misses. Ayes gives six decimals. */
const truncated = (value, places) => Math.floor(Math.round(value * 1e6) / 10 ** (6 - places));

export const percent = (share) => (share > 0 && share < 0.001 ? "under 0.1%" : `${truncated(share, 3) / 10}%`);

/** As the commands print it: a value that is exactly halfway goes to the even digit. */
export const decimal = (value) => ((value * 8) % 4 === 1 ? value - 0.001 : value).toFixed(2);

export const signed = (net) => (net < 0 ? "−" : "+") + decimal(Math.abs(net));

export function span(seconds) {
  const [unit, length] = UNITS.find(([, length]) => seconds >= 2 * length) ?? ["s", 1];
  return `${number(Math.floor(seconds / length))} ${unit}`;
}

export const clock = (time) => new Date(time).toLocaleTimeString("en-GB");

const moments = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "long" });

export const moment = (time) => h("time", { datetime: time }, moments.format(new Date(time)));

export const secondsUntil = (time) => (Date.parse(time) - now()) / 1000;

export function relative(time) {
  const left = secondsUntil(time);
  const words = Math.abs(left) < 2 ? "now" : left > 0 ? `in ${span(left)}` : `${span(-left)} ago`;
  return h("time", { datetime: time, title: moments.format(new Date(time)) }, words);
}
