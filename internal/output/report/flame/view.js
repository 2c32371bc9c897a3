// What is shown. The address keeps it, so that Back, Forward and a reload work.

const initialView = {name: "callees", zoom: 0, search: "", sort: 0, measure: "weight"};
let view = initialView;
/** @type {boolean[] | null} By label, while there is a search. */
let matches = null;

function readView() {
	const asked = new URLSearchParams(location.hash.slice(1));
	const name = ["inverted", "functions"].includes(asked.get("name")) ? asked.get("name") : "callees";
	const below = (key, limit) => /^\d+$/.test(asked.get(key)) && Number(asked.get(key)) < limit ? Number(asked.get(key)) : 0;
	const measure = differential && asked.get("measure") === "before" ? "before" : "weight";
	return {name, zoom: below("zoom", treeOf(name).count), search: asked.get("search") ?? "", sort: below("sort", columns.length), measure};
}

/** Changes the view. Unless it replaces the last, it is a step in the history. */
function go(changes, replaces = false) {
	const hash = new URLSearchParams(Object.entries({...view, ...changes}).filter(([key, value]) => value !== initialView[key])).toString();
	if (hash !== location.hash.slice(1)) history[replaces ? "replaceState" : "pushState"](null, "", "#" + hash);
	show();
}

function findMatches(text) {
	const plain = name => name.toLowerCase().includes(text.toLowerCase());
	let test = plain;
	try {
		// Names such as "[vdso]" and "operator()" are expressions too, but seldom meant as such.
		const pattern = new RegExp(text, "i");
		if (!/[[(]/.test(text) || !data.labels.some(([name]) => plain(name))) test = name => pattern.test(name);
	} catch {
		// What is no expression is looked for as it stands.
	}
	return data.labels.map(([name], i) => i > 0 && test(name));
}

function describeMatches() {
	if (!matches?.includes(true)) return matches ? "No match" : "";
	const tree = treeOf(view.name), ofAll = `${share(callTree.matching(0, matches, view.measure), view.measure)} of all`;
	if (view.zoom === 0) return `Matched: ${ofAll}`;
	return `Matched: ${percent(tree.matching(view.zoom, matches, view.measure), tree.total[view.measure][view.zoom])} of this zoom, ${ofAll}`;
}

function show() {
	view = readView();
	matches = view.search ? findMatches(view.search) : null;
	const tabled = view.name === "functions";
	if ($("search").value !== view.search) $("search").value = view.search;
	$("matched").textContent = describeMatches();
	$("reset").disabled = view.zoom === 0;
	$("baseline").hidden = !differential || tabled;
	$("baseline").control.checked = view.measure === "before";
	for (const button of document.querySelectorAll("[data-view]")) button.ariaPressed = String(button.dataset.view === view.name);
	$("graph").hidden = tabled;
	$("table").hidden = $("more").hidden = !tabled;
	if (tabled) drawTable(); else drawGraph();
	tell(null);
}

function zoomTo(zoom) {
	go({zoom});
	boxAt(zoom)?.focus({preventScroll: true});
}

const boxOf = event => event.target.closest(".frame");
$("graph").addEventListener("click", event => boxOf(event) && zoomTo(indexOf(boxOf(event))));
$("graph").addEventListener("keydown", event => {
	if (event.altKey || event.metaKey || !/^(Arrow|Enter$| $)/.test(event.key)) return;
	event.preventDefault();
	if (event.key.startsWith("Arrow")) neighbour(boxOf(event), event.key)?.focus(); else boxOf(event).click();
});
for (const type of ["mouseover", "focusin"]) $("graph").addEventListener(type, event => tell(boxOf(event)));
$("graph").addEventListener("mouseleave", () => tell(null));
// All the keystrokes of one search are one step in the history.
$("search").addEventListener("input", () => go({search: $("search").value}, view.search !== ""));
$("reset").addEventListener("click", () => zoomTo(0));
$("baseline").addEventListener("change", event => go({measure: event.target.checked ? "before" : "weight"}));
for (const button of document.querySelectorAll("[data-view]")) button.addEventListener("click", () => go({name: button.dataset.view, zoom: 0}));
addEventListener("popstate", show);
addEventListener("resize", () => view.name === "functions" || drawGraph());
addEventListener("keydown", event => {
	if (event.key === "/" && event.target !== $("search")) {
		event.preventDefault();
		$("search").focus();
	} else if (event.key === "Escape") {
		event.preventDefault();
		go({zoom: 0, search: ""});
	}
});

document.title = $("title").textContent = `${data.event}: ${amount(callTree, 0)}`;
$("command").textContent = $("command").title = data.command;
for (const note of data.notes) $("notes").appendChild(document.createElement("li")).textContent = note;
drawLegend();
drawHeadings();
show();
