// Makes elements. Text from the trace enters the page through el() alone, as text nodes.

const $ = id => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const length = Math.max(data.length, 1);

/** @param {string} spec A tag and its classes, as in "td.number.bad". */
function el(spec, ...children) {
	const [tag, ...classes] = spec.split(".").filter(Boolean);
	const node = document.createElement(tag);
	if (classes.length > 0) node.className = classes.join(" ");
	node.append(...children.flat(Infinity).filter(child => child !== null));
	return node;
}

function styled(node, properties) {
	for (const [name, value] of Object.entries(properties)) node.style.setProperty(name, value);
	return node;
}

/** A key names an element across redraws, so that the focus can return to it. */
function keyed(node, key) {
	node.dataset.key = key;
	return node;
}

function keepingFocus(redraw) {
	const key = document.activeElement?.dataset.key;
	redraw();
	if (key) document.querySelector(`[data-key="${key}"]`)?.focus({preventScroll: true});
}

function button(spec, action, ...children) {
	const node = el("button." + spec, ...children);
	node.onclick = event => {
		event.stopPropagation();
		action();
	};
	return node;
}

/** The address holds the view, so a link to a section scrolls there without changing it. */
function link(id, ...children) {
	const a = Object.assign(el("a", ...children), {href: "#" + id});
	a.onclick = event => {
		event.preventDefault();
		$(id).scrollIntoView();
		$(id).focus({preventScroll: true});
	};
	return a;
}

function section(id, title, about, ...controls) {
	const node = el("section", el("div.head", el("h2", title), el("p", about), controls));
	$("sections").append(Object.assign(node, {id, tabIndex: -1}));
	return node;
}
