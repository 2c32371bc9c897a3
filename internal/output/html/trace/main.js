// Puts the page together.

for (const rows of Object.values(data).filter(Array.isArray)) {
	rows.forEach((row, key) => typeof row === "object" && Object.assign(row, {key}));
}
relateProcesses();
title();
redraws.push(drawChips, drawTiles, drawFindings);
for (const part of [
	activity, containers, processes, criticalPath, causes, threads, flameGraph, requests, slowest, failures, reasons, names, files, peers, latency, hits,
]) part();
for (const node of document.querySelectorAll("section:not(#searched, #slow-requests)")) $("links").append(link(node.id, node.querySelector("h2").textContent));

redraws.push(() => {
	if ($("search").value !== (view.get("q") ?? "")) $("search").value = view.get("q") ?? "";
	document.body.classList.toggle("searching", query !== "");
	$("nothing").hidden = query === "" || document.querySelector("section:not([hidden]) :is(tbody tr, .match)") !== null;
});
// All the keystrokes of one search are one step in the history. A new search unfolds the tree, to show its matches.
$("search").oninput = () => go({q: $("search").value, fold: ""}, view.has("q"));
addEventListener("popstate", show);
addEventListener("keydown", event => {
	if (event.key === "/" && event.target !== $("search")) {
		event.preventDefault();
		$("search").focus();
	} else if (event.key === "Escape") {
		event.preventDefault();
		if (view.has("q")) go({q: ""}); else widen();
	}
});
show();
