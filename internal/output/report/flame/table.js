// The table of functions.

const tablePage = 200;
const growth = weights => weights.weight - weights.before;

/** Each column has a heading, a text and a rank, of which the greatest comes first. */
const columns = differential ? [
	["Own change", f => change(f.own.before, f.own.weight), f => Math.abs(growth(f.own))],
	["Own in A", f => share(f.own.before, "before"), f => f.own.before],
	["Own in B", f => share(f.own.weight), f => f.own.weight],
	["Total change", f => change(f.total.before, f.total.weight), f => Math.abs(growth(f.total))],
] : [
	["Own", f => share(f.own.weight), f => f.own.weight],
	["Own amount", f => quantity(f.own.weight), f => f.own.weight],
	["Total", f => share(f.total.weight), f => f.total.weight],
	["Total amount", f => quantity(f.total.weight), f => f.total.weight],
];

function addButton(cell, text, action) {
	const button = cell.appendChild(document.createElement("button"));
	button.textContent = text;
	button.addEventListener("click", action);
	return button;
}

/** The headings are made once, so that sorting leaves the focus where it is. */
function drawHeadings() {
	const row = $("table").tHead.rows[0], heading = () => row.appendChild(document.createElement("th"));
	columns.forEach(([text], sort) => addButton(heading(), text, () => go({sort})));
	for (const text of ["Function", "Object"]) heading().textContent = text;
}

function drawTable(most = tablePage) {
	const rank = columns[view.sort][2], body = document.createElement("tbody");
	const rows = functions.filter(f => data.labels[f.label][2] !== "group" && (!matches || matches[f.label])).sort((a, b) => rank(b) - rank(a));
	[...$("table").tHead.rows[0].cells].forEach((cell, i) => cell.ariaSort = i === view.sort ? "descending" : null);
	for (const f of rows.slice(0, most)) {
		const row = body.insertRow(), [name, object] = data.labels[f.label];
		for (const [, text] of columns) row.insertCell().textContent = text(f);
		const exactly = `^${name.replace(/[^\w ]/g, "\\$&")}$`;
		addButton(row.insertCell(), name, () => go({name: "callees", zoom: 0, search: exactly})).style.setProperty("--fill", fillOfLabel(f.label));
		Object.assign(row.insertCell(), {textContent: object, className: "object"});
	}
	$("table").tBodies[0].replaceWith(body);
	$("more").hidden = rows.length <= most;
	$("more").textContent = `Show more of the ${number(rows.length)} functions`;
	$("more").onclick = () => drawTable(2 * most);
}
