// A table of runs. What is typed stays a draft, by row and column, until the server has recorded it.
// Drafts are kept in the tab's own storage, so they outlast a reload and whatever other tabs do.
const STORE = "drafts " + location.pathname;

// The cells of a block from a spreadsheet, which quotes those that hold a tab or a line break.
function parseBlock(text) {
  const rows = [[]];
  const cell = /(?:"((?:[^"]|"")*)"|([^\t\r\n]*))(\t|\r\n?|\n)/gy;
  for (const [, quoted, plain, end] of (/[\r\n]$/.test(text) ? text : text + "\n").matchAll(cell)) {
    rows.at(-1).push((quoted?.replaceAll('""', '"') ?? plain).replace(/[\r\n]+/g, " ").trim());
    if (end !== "\t") rows.push([]);
  }
  return rows.slice(0, -1);
}

export default {
  template: `
    <div class="grid" v-show="shown.length"><table>
      <thead><tr>
        <th scope="col" class="run">run</th>
        <th v-for="column in columns" scope="col" :class="column.kind">
          {{ column.name }} <small v-if="column.unit">{{ column.unit }}</small>
        </th>
        <th v-if="editable"></th>
      </tr></thead>
      <tbody><template v-for="(row, i) in shown" :key="row.key">
        <tr :class="row.kind" @click="editable || $emit('open', row.key)">
          <th scope="row" class="run">
            <span v-if="editable">{{ row.added ? "new" : row.key }}</span>
            <button v-else :aria-label="'Open run ' + row.key">{{ row.key }}</button>
          </th>
          <td v-for="(column, j) in columns" :key="column.key" :class="[column.kind, marks(row, column)]">
            <input v-if="editable && column.kind !== 'label'" :value="value(row, column)" :data-at="i + ' ' + j"
              :aria-label="column.name + (row.added ? ' of a new run' : ' of run ' + row.key)"
              :aria-invalid="marks(row, column).wrong" :list="column.levels && row.added ? 'levels-' + j : null"
              :style="{minWidth: Math.min(value(row, column).length, 30) + 3 + 'ch'}"
              size="4" autocomplete="off" autocapitalize="off" spellcheck="false" enterkeyhint="next"
              @input="set(row, column, $event.target.value)" @focus="$event.target.select()"
              @blur="value(row, column).trim() || unset(row, column)"
              @keydown="press($event, i, j)" @paste="paste($event, i, j)">
            <span v-else>{{ row.cells[column.key] }}</span>
          </td>
          <td v-if="editable" class="more">
            <button v-if="row.added" aria-label="Remove this row" @click="forget([row.key])">×</button>
            <button v-else :aria-label="'Open run ' + row.key" title="Mark as failed, cancel, see the history"
              @click="$emit('open', row.key)">⋯</button>
          </td>
        </tr>
        <tr v-if="message(row)" class="message"><td :colspan="columns.length + 2" role="alert">{{ message(row) }}</td></tr>
      </template></tbody>
    </table>
    <datalist v-for="(column, j) in columns" :id="'levels-' + j"><option v-for="level in column.levels" :value="level"/></datalist>
    </div>`,
  props: { columns: Array, rows: Array, editable: Boolean },
  emits: ["open", "drafts", "table", "submit"],
  data() {
    return { drafts: this.editable ? JSON.parse(sessionStorage[STORE] ?? "{}") : {}, errors: {} };
  },
  computed: {
    shown() {
      const added = Object.keys(this.drafts).filter((key) => key.startsWith("new"));
      return [...this.rows, ...added.map((key) => ({ key, cells: {}, added: true }))];
    },
  },
  watch: { drafts: { deep: true, handler: "share" } },
  mounted() {
    if (!this.editable) return;
    this.share();
    addEventListener("beforeunload", (event) => {
      if (Object.values(this.drafts).some((draft) => Object.keys(draft).length)) event.preventDefault();
    });
  },
  methods: {
    share() {
      sessionStorage[STORE] = JSON.stringify(this.drafts);
      this.$emit("drafts", this.drafts);
    },
    value(row, column) {
      return this.drafts[row.key]?.[column.key] ?? row.cells[column.key] ?? "";
    },
    marks(row, column) {
      const typed = this.drafts[row.key]?.[column.key] !== undefined;
      return { typed, wrong: this.errors[row.key]?.column === column.key };
    },
    // A mistake; or that what was typed here is not what the study has come to hold.
    message(row) {
      const draft = this.drafts[row.key];
      if (this.errors[row.key] || !draft) return this.errors[row.key]?.problem;
      const clashes = this.columns
        .filter(({ key, kind }) => kind === "result" && row.cells[key] && draft[key] && draft[key] !== row.cells[key])
        .map(({ key, name }) => `${name} = ${row.cells[key]}`);
      const ways = "Review yours to replace that, or clear the cell to keep it.";
      if (clashes.length) return `Run ${row.key} is already recorded with ${clashes.join(", ")}. ${ways}`;
      if (row.kind === "cancelled") return `Run ${row.key} was cancelled. Its result can still be recorded.`;
    },
    set(row, column, text) {
      delete this.errors[row.key];
      if (text === (row.cells[column.key] ?? "")) return this.unset(row, column);
      this.drafts[row.key] = { ...this.drafts[row.key], [column.key]: text };
    },
    unset(row, column) {
      const draft = this.drafts[row.key];
      if (!draft) return;
      delete draft[column.key];
      if (!row.added && !Object.keys(draft).length) this.forget([row.key]);
    },
    forget(keys) {
      for (const key of keys) delete this.drafts[key], delete this.errors[key];
    },
    append() {
      let k = 1;
      while (this.drafts["new " + k]) k++;
      this.drafts["new " + k] = {};
    },
    add() {
      this.append();
      this.$nextTick(() => this.focus(this.shown.length - 1, 0));
    },
    cell(i, j) {
      return this.$el.querySelector(`[data-at="${i} ${j}"]`);
    },
    focus(i, j) {
      this.cell(i, j)?.focus();
    },
    start(key) {
      const result = this.columns.findIndex(({ kind }) => kind === "result");
      this.$nextTick(() => this.focus(this.shown.findIndex((row) => row.key === key), result));
    },
    blame(errors) {
      this.errors = errors;
      this.$nextTick(() => this.$el.querySelector(".wrong input")?.focus());
    },
    press(event, i, j) {
      const { key, target } = event;
      const whole = target.selectionEnd - target.selectionStart === target.value.length;
      if (event.isComposing) return;
      if (key === "Enter" && (event.ctrlKey || event.metaKey)) this.$emit("submit");
      else if (key === "Escape") this.unset(this.shown[i], this.columns[j]);
      else if (key === "Enter") this.focus(i + (event.shiftKey ? -1 : 1), j);
      else if (key === "ArrowDown" && !target.list) this.focus(i + 1, j);
      else if (key === "ArrowUp" && !target.list) this.focus(i - 1, j);
      else if (key === "ArrowLeft" && (whole || !target.selectionEnd)) this.sideways(i, j, -1);
      else if (key === "ArrowRight" && (whole || target.selectionStart === target.value.length)) this.sideways(i, j, 1);
      else return;
      event.preventDefault();
    },
    sideways(i, j, step) {
      do j += step;
      while (this.columns[j]?.kind === "label");
      this.focus(i, j);
    },
    // A block fills the cells from here on. Results under their headers go to the columns of those names,
    // and any other block with headers is a table of its own.
    paste(event, i, j) {
      const text = event.clipboardData.getData("text/plain");
      if (!/[\t\r\n]/.test(text)) return;
      event.preventDefault();
      const block = parseBlock(text);
      const names = ["run", ...this.columns.map(({ name }) => name.toLowerCase())];
      const heads = (cell) => [cell, cell.replace(/\s*[([].*/, "")].some((name) => names.includes(name.toLowerCase()));
      const isLevel = (cell) => this.columns.some(({ levels }) => levels?.includes(cell));
      const named = (cell) => this.columns.find(({ name, unit }) => [name, `${name} (${unit})`].includes(cell));
      let targets = this.columns.slice(j);
      if (block[0].some((cell) => heads(cell) && !isLevel(cell))) {
        targets = block.shift().map(named);
        const alone = targets.every((column) => ["result", "note"].includes(column?.kind));
        if (!alone || new Set(targets).size < targets.length) return this.$emit("table", text);
      }
      if (block.some((cells) => cells.slice(targets.length).some(Boolean))) {
        const problem = "That block is too wide to paste here. Copy the results alone, or copy it with its headers.";
        return this.blame({ [this.shown[i].key]: { column: this.columns[j].key, problem } });
      }
      while (block.length && !block.at(-1).some(Boolean)) block.pop();
      for (let lack = i + block.length - this.shown.length; lack > 0; lack--) this.append();
      const rows = this.shown;
      block.forEach((cells, down) =>
        cells.forEach((cell, across) => {
          const column = targets[across];
          if (cell && column.kind !== "label") this.set(rows[i + down], column, cell);
        }),
      );
    },
  },
};
