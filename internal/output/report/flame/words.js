// Numbers as text, and labels as colours.

const $ = id => document.getElementById(id);
const number = n => n.toLocaleString("en-US");
const percent = (part, whole) => (100 * part / (whole || 1)).toFixed(2) + "%";
const share = (weight, measure = "weight") => percent(weight, callTree.total[measure][0]);
const quantity = weight => data.nanoseconds ? `${number(Math.round(weight / 1e4) / 100)} ms` : number(weight);
const change = (before, after) => (after < before ? "−" : "+") + quantity(Math.abs(after - before));

function amount(tree, i) {
	const samples = tree.total.samples[i], weight = tree.total.weight[i], before = tree.total.before[i];
	if (differential) return `${quantity(before)} in A, ${quantity(weight)} in B, ${change(before, weight)}`;
	const text = number(samples) + (samples === 1 ? " sample" : " samples");
	if (data.nanoseconds) return `${text}, ${quantity(weight)}`;
	return weight === samples ? text : `${text}, ${number(weight)} events`;
}

function describe(tree, i) {
	const [name, object, kind] = data.labels[tree.label[i]], f = functions[tree.label[i]];
	let text = `${name}${object ? ` (${object})` : ""}: ${share(tree.total.weight[i])}`;
	if (tree === callTree) text += `, ${share(tree.own.weight[i])} in itself`;
	text += `; ${amount(tree, i)}`;
	return kind === "group" ? text : `${text}. In all its places: ${share(f.total.weight)}, ${share(f.own.weight)} in itself`;
}

const hues = {native: 12, kernel: 190, python: 100, java: 270, javascript: 48, go: 224};

function fillOfLabel(label) {
	const [name, , kind] = data.labels[label];
	let hash = 0;
	for (const c of name.slice(0, 64)) hash = (hash * 31 + c.codePointAt(0)) % 9973;
	return kind in hues ? `hsl(${hues[kind] + hash % 18} 75% ${68 + hash % 11}%)` : "#cfd3d8";
}

/** Red has grown and blue has shrunk. The colour is fullest for what only one profile has. */
function fillOfChange(before, after) {
	const part = (after - before) / (Math.max(before, after) || 1);
	return `hsl(${part > 0 ? 4 : 215} ${Math.round(90 * Math.min(1, 8 * Math.abs(part)))}% ${Math.round(90 - 22 * Math.abs(part))}%)`;
}

function drawLegend() {
	const kinds = new Set(data.labels.map(([, , kind]) => kind));
	const entries = differential ? [["more in B", fillOfChange(0, 1)], ["the same", fillOfChange(1, 1)], ["less in B", fillOfChange(1, 0)]] :
		Object.keys(hues).filter(kind => kinds.has(kind)).map(kind => [kind, `hsl(${hues[kind] + 9} 75% 72%)`]);
	for (const [text, fill] of entries) {
		const item = $("legend").appendChild(document.createElement("li"));
		item.textContent = text;
		item.style.setProperty("--fill", fill);
	}
}
