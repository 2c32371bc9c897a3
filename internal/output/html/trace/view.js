// What is shown. The address keeps it, so that Back, Forward and a reload work.

let view = new URLSearchParams(), query = "";
/** Each of these brings one part of the page in line with the view. */
const redraws = [];

/** Changes the view; "" and false remove a key. Unless it replaces the last, it is a step in the history. */
function go(changes, replaces = false) {
	const next = new URLSearchParams(view);
	for (const [key, value] of Object.entries(changes)) {
		if (value === "" || value === false) next.delete(key); else next.set(key, value === true ? 1 : value);
	}
	if (String(next) !== String(view)) history[replaces ? "replaceState" : "pushState"](null, "", "#" + next);
	show();
}

function show() {
	view = new URLSearchParams(location.hash.slice(1));
	query = (view.get("q") ?? "").trim().toLowerCase();
	readSelection();
	keepingFocus(() => redraws.forEach(redraw => redraw()));
}

/** Returns a key of the view as an index below a limit, or undefined. */
function indexIn(key, limit) {
	return /^\d+$/.test(view.get(key)) && Number(view.get(key)) < limit ? Number(view.get(key)) : undefined;
}

/** A checkbox for a key of the view. If it is inverse, it is ticked while the key is absent. */
function checkbox(text, key, inverse = false) {
	const input = Object.assign(el("input"), {type: "checkbox", autocomplete: "off"});
	input.onchange = () => go({[key]: input.checked !== inverse});
	redraws.push(() => { input.checked = view.has(key) !== inverse; });
	return el("label", input, text);
}

const has = (...texts) => texts.some(text => text.toLowerCase().includes(query));

function marked(text) {
	const lower = text.toLowerCase(), at = query && lower.length === text.length ? lower.indexOf(query) : -1;
	if (at < 0) return [text];
	return [text.slice(0, at), el("mark", text.slice(at, at + query.length)), text.slice(at + query.length)];
}
