// Numbers as text, and the axis of time.

const sum = (rows, of = n => n) => rows.reduce((total, row) => total + of(row), 0);
const most = (rows, of = n => n) => rows.reduce((best, row) => Math.max(best, of(row)), 0);
const percent = (share, digits = 3) => (100 * share).toFixed(digits) + "%";

const digits = new Intl.NumberFormat("en-US");
const count = n => digits.format(n);
const countOrDash = n => n ? count(n) : "–";
const counted = (n, one, many = one + "s") => `${count(n)} ${n === 1 ? one : many}`;

function scaled(n, units) {
	let unit = 0;
	for (; n >= 999.5 && unit < units.length - 1; unit++) n /= 1000;
	return `${n >= 999.5 ? count(Math.round(n)) : +n.toPrecision(3)} ${units[unit]}`;
}

const span = ns => scaled(ns, ["ns", "µs", "ms", "s"]);
const spanOrDash = ns => ns ? span(ns) : "–";
const size = bytes => bytes ? scaled(bytes, ["B", "kB", "MB", "GB", "TB"]) : "–";
const moment = ns => (ns / 1e9).toFixed(length < 1e9 ? 6 : 3) + " s";

/** The axis has a tick at each multiple of a round step. */
function roundStep(ticks) {
	const power = 10 ** Math.floor(Math.log10(length / ticks));
	return power * [1, 2, 5, 10].find(n => n * power >= length / ticks);
}

function axis(step) {
	const ticks = [];
	for (let at = 0; at < length - step * 0.55; at += step) ticks.push(styled(el("span", at ? span(at) : "0"), {left: percent(at / length)}));
	return el("div.axis", ticks);
}

const legend = entries => el("div.legend", entries.map(([background, text]) => el("span", styled(el("i"), {background}), text)));
