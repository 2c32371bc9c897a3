// A section with a table, which can be sorted, searched, read a page at a time and used by keyboard.

// A column has a title, a width, a class, what a cell shows and perhaps a value to sort by.
const textColumn = (title, width, of, more) => ({title, width, kind: "text", show: row => marked(of(row)), value: of, ...more});
const numberColumn = (title, width, of, spell = count, more) => ({title, width, kind: "number", show: row => spell(of(row), row), value: of, ...more});
const metered = {meter: true};
const percentileColumn = name => numberColumn(name, "84px", row => row[name], (ns, row) => (row.rough && ns ? "~ " : "") + spanOrDash(ns));

const pageOfRows = 200;

class Table {
	/**
	 * spec.pick returns, for the view, {rows, folded, notes, unseen}. Each row has a key. folded is a
	 * last row for all that has none, and unseen says why a search may have missed something.
	 * spec.words, if given, returns the texts of a row that a search looks at.
	 */
	constructor(spec) {
		Object.assign(this, {first: 12, sortable: true, empty: "None.", control: null}, spec);
		Object.assign(this, {opened: new Set(), body: el("div"), node: section(this.id, this.title, this.about, this.control)});
		this.node.append(this.body);
		redraws.push(() => this.draw());
	}

	/** The view has the number of the column to sort by, after a minus for the greatest first. */
	order() {
		const [, minus, number] = view.get("sort-" + this.id)?.match(/^(-?)(\d+)$/) ?? [], column = this.sortable && this.columns[number];
		return column?.value ? {column, sign: minus ? -1 : 1} : {};
	}

	heading(column, i) {
		const th = styled(el("th." + (column.kind === "text" ? "" : column.kind ?? "")), column.width ? {width: column.width} : {});
		const order = this.order(), sorted = order.column === column, down = sorted ? order.sign > 0 : column.kind === "number";
		if (sorted) th.ariaSort = order.sign > 0 ? "ascending" : "descending";
		if (this.sortable && column.value) {
			th.append(keyed(button("", () => go({["sort-" + this.id]: (down ? "-" : "") + i}), column.title), `${this.id}-sort-${i}`));
		} else {
			th.append(column.heading?.() ?? column.title);
		}
		return th;
	}

	line(row, greatest) {
		return el("tr", this.columns.map((column, i) => {
			const td = el("td." + (column.kind ?? ""), column.show(row));
			if (column.bad?.(row)) td.classList.add("bad");
			if (greatest?.[i]) styled(td, {"--share": percent(column.value(row) / greatest[i])}).classList.add("meter");
			return td;
		}));
	}

	/** Tab enters the table at one row, and the arrow keys go on from there. */
	activeLine(row, greatest, entry) {
		const tr = keyed(this.line(row, greatest), `${this.id}-${row.key}`), current = this.isCurrent?.(row) ?? false;
		const toggle = () => tr.classList.toggle("open") ? this.opened.add(row.key) : this.opened.delete(row.key);
		const activate = () => this.activate ? this.activate(row) : toggle();
		tr.classList.toggle("open", current || this.opened.has(row.key));
		tr.ariaCurrent = current ? "true" : null;
		tr.tabIndex = row.key === entry ? 0 : -1;
		tr.onclick = () => getSelection().isCollapsed && activate();
		tr.onfocus = () => {
			for (const other of tr.parentNode.querySelectorAll("tr[tabindex='0']")) other.tabIndex = -1;
			[tr.tabIndex, this.entry] = [0, row.key];
		};
		tr.onkeydown = event => {
			const step = by => {
				const lines = [...tr.parentNode.querySelectorAll("tr[tabindex]")];
				lines[Math.max(0, Math.min(lines.indexOf(tr) + by, lines.length - 1))].focus();
			};
			const action = {
				Enter: activate, " ": toggle, ArrowUp: () => step(-1), ArrowDown: () => step(1), Home: () => step(-Infinity), End: () => step(Infinity),
				...this.keys?.(row),
			}[event.key];
			if (!action || event.target !== tr || event.altKey || event.metaKey || event.ctrlKey) return;
			event.preventDefault();
			action();
		};
		return [tr, this.below?.(row) ?? null];
	}

	draw() {
		const asked = `${selection.name} ${query}`, {column, sign} = this.order();
		if (this.asked !== asked) [this.asked, this.shown] = [asked, this.first];
		let {rows, folded, notes = [], unseen} = this.pick();
		if (query && this.words) rows = rows.filter(row => has(...this.words(row)));
		if (column) rows = rows.toSorted((a, b) => sign * ((column.value(a) > column.value(b)) - (column.value(a) < column.value(b))));
		if (query) [folded, notes] = [undefined, [...notes, unseen]];
		this.node.hidden = query !== "" && rows.length === 0 && !unseen;

		const parts = [], greatest = this.columns.map(column => column.meter && most(rows, column.value));
		if (rows.length > 0 || folded) {
			const visible = rows.slice(0, this.shown), entry = visible.some(row => row.key === this.entry) ? this.entry : visible[0]?.key;
			parts.push(el("table", el("thead", el("tr", this.columns.map((column, i) => this.heading(column, i)))),
				el("tbody", visible.map(row => this.activeLine(row, greatest, entry))), folded ? el("tfoot", this.line(folded)) : null));
		} else {
			parts.push(el("p.empty", query ? "No row matches." : selection.narrowed ? "None in the selection." : this.empty));
		}
		parts.push(...notes.filter(Boolean).map(note => el("p.empty.folded", note)));
		if (rows.length > this.shown) parts.push(this.moreButton(rows));
		this.body.replaceChildren(...parts);
	}

	moreButton(rows) {
		const left = rows.length - this.shown, next = Math.min(left, pageOfRows), firstNew = rows[this.shown].key;
		return button("more", () => {
			this.shown += next;
			this.draw();
			this.body.querySelector(`[data-key="${this.id}-${firstNew}"]`).focus({preventScroll: true});
		}, next < left ? `Show ${next} more of ${count(left)}` : `Show ${next} more`);
	}
}
