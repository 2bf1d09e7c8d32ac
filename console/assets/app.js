// src/api.ts
var UNREACHABLE = "The console does not answer. Start `fluxc console` again, and open the address that it prints.";
var REFUSALS = { 403: UNREACHABLE, 413: "This is too long: a request may have 1 MiB." };
async function ask(route, request, signal) {
  const failure = (message) => ({ problems: [{ message, isWarning: false }] });
  try {
    const headers = { "Content-Type": "application/json" };
    const response = await fetch(`api/${route}`, { method: "POST", headers, body: JSON.stringify(request), signal });
    if (response.headers.get("Content-Type") !== "application/json") {
      return failure(REFUSALS[response.status] ?? await response.text());
    }
    const body = await response.json();
    return response.ok ? { value: body } : body;
  } catch {
    return failure(UNREACHABLE);
  }
}

// src/editor.tsx
import {
  EditorView,
  StreamLanguage,
  bracketMatching,
  classHighlighter,
  defaultKeymap,
  h,
  history,
  historyKeymap,
  indentOnInput,
  keymap,
  lineNumbers,
  lua,
  placeholder,
  setDiagnostics,
  simpleMode,
  syntaxHighlighting,
  useEffect,
  useLayoutEffect,
  useRef
} from "./vendor.js";
var flux = simpleMode({
  start: [
    { regex: /\/\/.*/, token: "comment" },
    { regex: /"(?:[^\\"]|\\.)*"?/, token: "string" },
    { regex: /(?:let|def|param|import|in|if|then|else|and|or|not|with)\b/, token: "keyword" },
    { regex: /(?:true|false|na)\b|@\d[\w:.+-]*|\d[\w.]*/, token: "number" },
    { regex: /\w+(?=\()/, token: "propertyName" },
    { regex: /\w+|`[^`]*`/, token: null }
  ]
});
function Editor(props) {
  const [parent, view, latest] = [useRef(null), useRef(null), useRef(props)];
  latest.current = props;
  useLayoutEffect(() => {
    const extensions = [
      lineNumbers(),
      history(),
      bracketMatching(),
      indentOnInput(),
      placeholder(props.hint),
      syntaxHighlighting(classHighlighter),
      StreamLanguage.define(props.language === "lua" ? lua : flux),
      // Ctrl-Enter belongs to the tab, and Tab moves on, so that the keyboard is never trapped.
      keymap.of([...defaultKeymap.filter(({ key }) => key !== "Mod-Enter"), ...historyKeymap]),
      EditorView.contentAttributes.of({ "aria-label": props.label }),
      EditorView.updateListener.of(
        ({ docChanged, state }) => docChanged && latest.current.onChange(state.doc.toString())
      )
    ];
    view.current = new EditorView({ parent: parent.current ?? void 0, doc: props.text, extensions });
    return () => view.current?.destroy();
  }, []);
  useLayoutEffect(() => {
    const { current: editor } = view;
    if (editor && editor.state.doc.toString() !== props.text) {
      editor.dispatch({ changes: { from: 0, to: editor.state.doc.length, insert: props.text } });
    }
  }, [props.text]);
  useEffect(() => {
    const { current: editor } = view;
    const marks = props.problems.flatMap(({ place, message, help, isWarning }) => {
      const [from = 0, to = 0] = place?.map((at) => Math.min(at, editor?.state.doc.length ?? 0)) ?? [];
      const severity = isWarning ? "warning" : "error";
      return place ? [{ from, to, severity, message: help ? `${message}
${help}` : message }] : [];
    });
    editor?.dispatch(setDiagnostics(editor.state, marks));
  }, [JSON.stringify(props.problems)]);
  return /* @__PURE__ */ h("div", { class: "editor", ref: parent });
}

// src/requests.ts
import { useEffect as useEffect2, useRef as useRef2, useState } from "./vendor.js";
var TYPING_PAUSE_MS = 250;
function useCall(route) {
  const [last, setLast] = useState(null);
  const [isBusy, setBusy] = useState(false);
  const current = useRef2(null);
  const cancel = () => {
    current.current?.abort();
    setBusy(false);
  };
  const send = async (request) => {
    cancel();
    const { signal } = current.current = new AbortController();
    setBusy(true);
    const outcome = await ask(route, request, signal);
    if (signal.aborted) return null;
    setBusy(false);
    setLast({ asked: request, outcome });
    return outcome;
  };
  useEffect2(() => cancel, []);
  return {
    outcome: last?.outcome ?? null,
    asked: last?.asked ?? null,
    answers: (request) => JSON.stringify(last?.asked) === JSON.stringify(request),
    isBusy,
    send,
    cancel
  };
}
function useChecked(route, request) {
  const call = useCall(route);
  useEffect2(() => {
    const timer = setTimeout(() => void (request && call.send(request)), TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [JSON.stringify(request)]);
  return request && call.answers(request) ? call.outcome : null;
}
function usePolling(poll, isOn = true) {
  useEffect2(() => {
    let [timer, isOver] = [0, !isOn];
    const again = async () => {
      if (isOver) return;
      if (!document.hidden) await poll();
      timer = window.setTimeout(() => void again(), 2e3);
    };
    void again();
    return () => {
      isOver = true;
      clearTimeout(timer);
    };
  }, [isOn]);
}
function problemsOf(outcome) {
  return outcome?.problems ?? outcome?.value.problems ?? [];
}

// src/status.tsx
import { Fragment as Fragment2, h as h3 } from "./vendor.js";

// src/widgets.tsx
import { Fragment, h as h2, useLayoutEffect as useLayoutEffect2, useRef as useRef3, useState as useState2 } from "./vendor.js";
var MODIFIER = /Mac|iPhone|iPad/.test(navigator.userAgent) ? "\u2318" : "Ctrl";
function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}
function Fx() {
  return /* @__PURE__ */ h2("span", { class: "fx", title: "A calculated field" }, "fx");
}
function Prose({ text }) {
  return /* @__PURE__ */ h2(Fragment, null, text.split(/`([^`]*)`/).map((piece, at) => at % 2 ? /* @__PURE__ */ h2("code", null, piece) : piece));
}
function Problems({ problems }) {
  return /* @__PURE__ */ h2("ul", { class: "problems", "aria-live": "polite" }, problems.map(({ code, message, help, isWarning, file }) => /* @__PURE__ */ h2("li", { class: isWarning ? "warning" : "" }, /* @__PURE__ */ h2("b", null, code ?? (isWarning ? "Warning" : "Error")), /* @__PURE__ */ h2(Prose, { text: file ? `${message} (in ${file})` : message }), help && /* @__PURE__ */ h2("p", { class: "faint" }, /* @__PURE__ */ h2(Prose, { text: help })))));
}
function Grid({ label, cells: { columns, rows }, missing, calculated = [], marked, isStale }) {
  const sides = columns.map(({ kind }) => /^str|text|char|clob/.test(kind) ? "text" : "");
  return /* @__PURE__ */ h2("div", { class: isStale ? "grid stale" : "grid", tabIndex: 0, role: "region", "aria-label": label }, /* @__PURE__ */ h2("table", null, /* @__PURE__ */ h2("thead", null, /* @__PURE__ */ h2("tr", null, columns.map(({ name, kind }, at) => /* @__PURE__ */ h2("th", { scope: "col", class: sides[at] }, calculated.includes(name) && /* @__PURE__ */ h2(Fragment, null, /* @__PURE__ */ h2(Fx, null), " "), name, /* @__PURE__ */ h2("small", null, kind))))), /* @__PURE__ */ h2("tbody", null, rows.map((row) => /* @__PURE__ */ h2("tr", null, row.map((cell, at) => /* @__PURE__ */ h2(
    "td",
    {
      class: `${sides[at]} ${cell === null ? "faint" : ""} ${columns[at]?.name === marked ? "marked" : ""}`
    },
    cell ?? missing
  )))))));
}
function Dialog({ question, onClose }) {
  const dialog = useRef3(null);
  const [entry, setEntry] = useState2(question.entry ?? "");
  const [problems, setProblems] = useState2([]);
  useLayoutEffect2(() => {
    dialog.current?.showModal();
    dialog.current?.querySelector("input")?.select();
  }, []);
  const submit = async () => {
    setProblems(null);
    const outcome = await question.act(entry.trim());
    if (outcome?.problems) setProblems(outcome.problems);
    else dialog.current?.close();
  };
  return /* @__PURE__ */ h2("dialog", { ref: dialog, onClose, "aria-label": question.title }, /* @__PURE__ */ h2(
    "form",
    {
      onSubmit: (event) => {
        event.preventDefault();
        void submit();
      }
    },
    /* @__PURE__ */ h2("h2", null, question.title),
    /* @__PURE__ */ h2("p", null, /* @__PURE__ */ h2(Prose, { text: question.text })),
    question.entry !== void 0 && /* @__PURE__ */ h2(
      "input",
      {
        type: "text",
        "aria-label": "New name",
        required: true,
        value: entry,
        onInput: (event) => setEntry(event.currentTarget.value)
      }
    ),
    /* @__PURE__ */ h2(Problems, { problems: problems ?? [] }),
    /* @__PURE__ */ h2("div", { class: "row" }, /* @__PURE__ */ h2("button", { type: "button", onClick: () => dialog.current?.close() }, "Cancel"), /* @__PURE__ */ h2("button", { class: question.isDangerous ? "danger" : "primary", disabled: !problems }, question.verb))
  ));
}
function Panel({ isShown, shortcuts = {}, children }) {
  useLayoutEffect2(() => {
    const press = (event) => {
      const act = shortcuts[event.key];
      if (isShown && act && (event.ctrlKey || event.metaKey) && !document.querySelector("dialog")) {
        event.preventDefault();
        act();
      }
    };
    addEventListener("keydown", press);
    return () => removeEventListener("keydown", press);
  });
  return /* @__PURE__ */ h2("section", { role: "tabpanel", hidden: !isShown }, children);
}

// src/status.tsx
function describe(database, table, canRun) {
  if (!canRun) {
    return `Nothing is computing this table: ${table.fields.length ? "none of its fields can run" : "it has no calculated fields yet"}.`;
  }
  const backlog = table.waiting === null ? "All its rows are waiting." : table.waiting ? `Waiting: ${counted(table.waiting, "change")}.` : "No changes are waiting.";
  return database.isWatched ? `\`fluxc calc run --watch\` is computing this table. ${backlog}` : `Nothing is computing this table. ${backlog} \`fluxc calc run --watch\` keeps it current.`;
}
function Status({
  workspace,
  table,
  onComputed
}) {
  const call = useCall("compute");
  const canRun = table.fields.some(({ enabled, problem }) => enabled && !problem);
  const compute = async (all) => {
    await call.send({ table: table.name, all });
    await workspace.refresh();
    onComputed?.();
  };
  const recompute = {
    title: `Recompute ${table.name}?`,
    text: "Its state and its calculated cells are cleared, and every row goes through today's formulas. Values from older formulas are lost.",
    verb: "Recompute",
    isDangerous: true,
    act: () => void compute(true)
  };
  return /* @__PURE__ */ h3(Fragment2, null, /* @__PURE__ */ h3("div", { class: "status row" }, /* @__PURE__ */ h3("span", { class: canRun && workspace.database.isWatched ? "dot live" : "dot" }), /* @__PURE__ */ h3("span", { class: "grow", role: "status" }, call.isBusy ? /* @__PURE__ */ h3("span", { class: "busy" }, "Computing\u2026") : /* @__PURE__ */ h3(Prose, { text: describe(workspace.database, table, canRun) })), call.outcome?.value && /* @__PURE__ */ h3("span", { class: "faint" }, "Computed ", counted(call.outcome.value.rows, "row")), /* @__PURE__ */ h3("button", { disabled: !canRun || call.isBusy || table.waiting === 0, onClick: () => void compute(false) }, "Compute now"), /* @__PURE__ */ h3("button", { disabled: !canRun || call.isBusy, onClick: () => workspace.confirm(recompute) }, "Recompute all\u2026")), /* @__PURE__ */ h3(Problems, { problems: problemsOf(call.outcome) }));
}

// src/field_tab.tsx
import { Fragment as Fragment3, h as h4, useLayoutEffect as useLayoutEffect3, useRef as useRef4, useState as useState3 } from "./vendor.js";
var TYPES = ["bool", "int", "float64", "string"];
var TYPE_OF_KIND = { signal: "bool", num: "float64", str: "string" };
var EVENTS = ["insert", "update", "delete"];
var BLANK = { name: "", type: "float64", script: "", triggers: [], events: [], enabled: true };
function draftOf(field) {
  const { name, type, script, triggers, events, enabled } = field ?? BLANK;
  return { name, type, script: script.replace(/\r\n?/g, "\n"), triggers, events, enabled };
}
function Choices({ label, options, chosen, otherwise, onChange }) {
  const toggled = (option) => chosen.includes(option) ? chosen.filter((own) => own !== option) : [...chosen, option];
  return /* @__PURE__ */ h4(Fragment3, null, /* @__PURE__ */ h4("span", null, label), /* @__PURE__ */ h4("div", { role: "group", "aria-label": label }, [.../* @__PURE__ */ new Set([...options, ...chosen])].map((option) => /* @__PURE__ */ h4("label", { class: "choice", key: option }, /* @__PURE__ */ h4("input", { type: "checkbox", checked: chosen.includes(option), onChange: () => onChange(toggled(option)) }), /* @__PURE__ */ h4("span", { class: "cut" }, option))), chosen.length === 0 && /* @__PURE__ */ h4("span", { class: "faint" }, otherwise)));
}
function asPreview({ columns, rows }) {
  const end = rows.some((row) => row.at(-1) !== null) ? void 0 : -1;
  return {
    columns: columns.slice(0, end).map(({ name, kind }) => ({ name, kind: TYPE_OF_KIND[kind] ?? kind })),
    rows: rows.map((row) => row.slice(0, end))
  };
}
function FieldTab({ workspace, table, base, isShown, onChange }) {
  const [draft, setDraft] = useState3(draftOf(base));
  const [preview, saving, nameBox] = [useCall("field/preview"), useCall("field/save"), useRef4(null)];
  const [isSaving, setSaving] = useState3(false);
  const edit = (change) => setDraft((old) => ({ ...old, ...change }));
  const isDirty = JSON.stringify(draft) !== JSON.stringify(draftOf(base));
  const stored = table.fields.find(({ name }) => name === base?.name) ?? null;
  const isOvertaken = base !== null && stored?.revision !== base.revision && !isSaving;
  const request = { table: table.name, base, draft: { ...draft, name: draft.name.trim() } };
  const trial = { ...request, draft: { ...request.draft, name: request.draft.name || "unnamed" } };
  const checked = useChecked("field/check", draft.script.trim() ? trial : null);
  const refused = saving.answers(request) && saving.outcome?.problems || preview.answers(trial) && preview.outcome?.problems;
  const problems = refused || problemsOf(checked);
  const canSave = isDirty && request.draft.name !== "" && draft.script.trim() !== "" && !isSaving;
  const take = (field) => {
    setDraft(draftOf(field));
    onChange({ base: field });
  };
  const save = async (over) => {
    setSaving(true);
    const saved = (await saving.send({ ...request, base: over }))?.value;
    await workspace.refresh();
    if (saved) {
      setDraft((now) => ({ ...now, name: now.name.trim() }));
      onChange({ base: saved });
    }
    setSaving(false);
  };
  useLayoutEffect3(() => onChange({ isDirty }), [isDirty]);
  useLayoutEffect3(() => nameBox.current?.focus(), []);
  useLayoutEffect3(() => void (isOvertaken && stored && !isDirty && take(stored)), [stored?.revision]);
  const shown = preview.outcome?.value;
  return /* @__PURE__ */ h4(
    Panel,
    {
      isShown,
      shortcuts: { Enter: () => void preview.send(trial), s: () => void (canSave && save(base)) }
    },
    /* @__PURE__ */ h4(Status, { workspace, table }),
    isOvertaken && /* @__PURE__ */ h4("div", { class: "banner", role: "alert" }, /* @__PURE__ */ h4("p", null, stored ? "Someone else has changed this field. Theirs is:" : "This field has been renamed or deleted elsewhere."), stored && /* @__PURE__ */ h4("pre", null, stored.script), /* @__PURE__ */ h4("div", { class: "row" }, stored && /* @__PURE__ */ h4("button", { onClick: () => take(stored) }, "Take theirs"), /* @__PURE__ */ h4("button", { onClick: () => void save(stored) }, stored ? "Replace it with mine" : "Save as a new field"))),
    /* @__PURE__ */ h4("div", { class: "settings" }, /* @__PURE__ */ h4("span", null, "Field"), /* @__PURE__ */ h4("div", { class: "row" }, /* @__PURE__ */ h4(
      "input",
      {
        type: "text",
        ref: nameBox,
        "aria-label": "Name",
        placeholder: "Name",
        value: draft.name,
        onInput: (event) => edit({ name: event.currentTarget.value })
      }
    ), /* @__PURE__ */ h4("select", { "aria-label": "Type", value: draft.type, onChange: (event) => edit({ type: event.currentTarget.value }) }, TYPES.map((type) => /* @__PURE__ */ h4("option", null, type))), /* @__PURE__ */ h4("label", { class: "choice" }, /* @__PURE__ */ h4("input", { type: "checkbox", checked: draft.enabled, onChange: () => edit({ enabled: !draft.enabled }) }), "Enabled")), /* @__PURE__ */ h4(
      Choices,
      {
        label: "Triggers",
        options: table.columns.map(({ name }) => name).filter((name) => name !== base?.name),
        chosen: draft.triggers,
        otherwise: "With none, it runs in every row.",
        onChange: (triggers) => edit({ triggers })
      }
    ), /* @__PURE__ */ h4(
      Choices,
      {
        label: "Events",
        options: EVENTS,
        chosen: draft.events,
        otherwise: "With none, it runs on all.",
        onChange: (events) => edit({ events })
      }
    )),
    /* @__PURE__ */ h4(
      Editor,
      {
        label: "Script",
        language: "lua",
        text: draft.script,
        hint: "return row.price * row.size",
        problems,
        onChange: (script) => edit({ script })
      }
    ),
    /* @__PURE__ */ h4("div", { class: "row" }, /* @__PURE__ */ h4("button", { class: "primary", disabled: !canSave, onClick: () => void save(base) }, "Save", /* @__PURE__ */ h4("kbd", { "aria-hidden": true }, MODIFIER, "+S")), /* @__PURE__ */ h4("button", { disabled: !draft.script.trim(), onClick: () => void preview.send(trial) }, "Preview", /* @__PURE__ */ h4("kbd", { "aria-hidden": true }, MODIFIER, "+Enter")), /* @__PURE__ */ h4("span", { class: isSaving || preview.isBusy ? "faint busy" : "faint" }, isDirty ? "Not saved" : base && "Saved. Rows that were computed before keep their values until you recompute.")),
    /* @__PURE__ */ h4(Problems, { problems }),
    !shown && /* @__PURE__ */ h4("p", { class: "empty" }, "A preview runs the script on the latest rows, from empty state, and writes nothing."),
    shown?.rows.length === 0 && /* @__PURE__ */ h4("p", { class: "empty" }, "This table has no rows to preview."),
    shown && shown.rows.length > 0 && /* @__PURE__ */ h4(
      Grid,
      {
        label: "Preview",
        cells: asPreview(shown),
        missing: "NULL",
        calculated: [trial.draft.name, ...table.fields.map(({ name }) => name)],
        marked: trial.draft.name,
        isStale: JSON.stringify(preview.asked?.draft) !== JSON.stringify(trial.draft)
      }
    )
  );
}

// src/query_tab.tsx
import { Fragment as Fragment4, h as h5, useState as useState4 } from "./vendor.js";
function size(bytes) {
  const power = Math.max(1, Math.min(3, Math.floor(Math.log2(bytes) / 10)));
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${["KiB", "MiB", "GiB"][power - 1]}`;
}
function Shown({ part: { name, grid, rowCount, svg, isChart }, isStale }) {
  const [isDrawn, setDrawn] = useState4(isChart);
  const cut = grid.rows.length < rowCount && !isDrawn ? `The first ${grid.rows.length} of ` : "";
  return /* @__PURE__ */ h5("div", { class: isStale ? "part stale" : "part" }, /* @__PURE__ */ h5("div", { class: "row" }, name && /* @__PURE__ */ h5("b", null, name), svg && /* @__PURE__ */ h5(Fragment4, null, /* @__PURE__ */ h5("button", { "aria-pressed": !isDrawn, onClick: () => setDrawn(false) }, "Table"), /* @__PURE__ */ h5("button", { "aria-pressed": isDrawn, onClick: () => setDrawn(true) }, "Chart")), /* @__PURE__ */ h5("span", { class: "faint" }, cut + counted(rowCount, "row"))), svg && isDrawn ? /* @__PURE__ */ h5("img", { alt: "The result as a chart", src: `data:image/svg+xml,${encodeURIComponent(svg)}` }) : /* @__PURE__ */ h5(Grid, { label: "Result", cells: grid, missing: "na" }));
}
function QueryTab({ files, program, isShown, onChange }) {
  const isBlank = program.trim() === "";
  const [checked, running] = [useChecked("query/check", isBlank ? null : { program }), useCall("query/run")];
  const [runs, setRuns] = useState4({ count: 0, isCancelled: false });
  const run = async () => {
    if (isBlank) return;
    setRuns((old) => ({ ...old, isCancelled: false }));
    if (await running.send({ program })) setRuns((old) => ({ ...old, count: old.count + 1 }));
  };
  const cancel = () => {
    running.cancel();
    setRuns((old) => ({ ...old, isCancelled: true }));
  };
  const [isCurrent, result] = [running.answers({ program }), running.outcome?.value];
  const found = [...problemsOf(checked), ...isCurrent ? problemsOf(running.outcome) : []];
  const problems = [...new Map(found.map((problem) => [JSON.stringify(problem), problem])).values()];
  return /* @__PURE__ */ h5(Panel, { isShown, shortcuts: { Enter: () => void run() } }, /* @__PURE__ */ h5(
    Editor,
    {
      label: "Query",
      language: "flux",
      text: program,
      hint: 'read("trades.csv").head(10)',
      problems,
      onChange
    }
  ), /* @__PURE__ */ h5("div", { class: "row" }, /* @__PURE__ */ h5("button", { class: "primary", disabled: isBlank, onClick: () => void run() }, "Run", /* @__PURE__ */ h5("kbd", { "aria-hidden": true }, MODIFIER, "+Enter")), running.isBusy && /* @__PURE__ */ h5("button", { onClick: cancel }, "Cancel"), /* @__PURE__ */ h5("span", { class: running.isBusy ? "faint busy" : "faint", role: "status" }, running.isBusy ? "Running\u2026" : runs.isCancelled ? "Cancelled" : isCurrent && result && `Ran in ${result.milliseconds.toFixed(0)} ms`), /* @__PURE__ */ h5("span", { class: "grow" }), /* @__PURE__ */ h5("span", { class: "faint" }, checked?.value ? `Needs at most ${size(checked.value.memoryBound)}${files ? ` of ${size(files.budget)}` : ""}` : !checked && !isBlank && "Checking\u2026")), /* @__PURE__ */ h5("p", { class: "kind" }, /* @__PURE__ */ h5("code", null, checked?.value?.kind)), /* @__PURE__ */ h5(Problems, { problems }), result?.parts.map((part) => /* @__PURE__ */ h5(Shown, { key: `${runs.count} ${part.name}`, part, isStale: !isCurrent || running.isBusy })), !result && problems.length === 0 && /* @__PURE__ */ h5("p", { class: "empty" }, isBlank ? `Write a query${files?.names.length ? ", or pick a file on the left" : ""}.` : "Run the query to see its result."));
}

// src/sidebar.tsx
import { Fragment as Fragment5, h as h6 } from "./vendor.js";
var MOST_OPEN_TABLES = 3;
function FieldItem({ table, field, actions }) {
  const change = async (name) => {
    const asked = { table: table.name, base: field };
    const outcome = await (name === null ? ask("field/delete", asked) : ask("field/rename", { ...asked, name }));
    if (!outcome.problems) await actions.follow(table, field, name);
    return outcome;
  };
  const rename = {
    title: `Rename ${field.name}`,
    text: "Its column is renamed too, and keeps its values.",
    verb: "Rename",
    entry: field.name,
    act: change
  };
  const remove = {
    title: `Delete ${field.name}?`,
    text: "Its formula and its state are removed. The column and its values stay.",
    verb: "Delete",
    isDangerous: true,
    act: () => change(null)
  };
  const mark = field.problem ? " (refused)" : field.enabled ? "" : " (off)";
  return /* @__PURE__ */ h6("li", null, /* @__PURE__ */ h6(
    "button",
    {
      class: `plain grow cut ${field.problem ? "refused" : ""}`,
      title: field.problem ?? "Edit",
      "aria-label": `Edit ${field.name}`,
      onClick: () => actions.edit(table, field)
    },
    field.name + mark
  ), /* @__PURE__ */ h6("button", { class: "plain action", "aria-label": `Rename ${field.name}`, onClick: () => actions.confirm(rename) }, "Rename"), /* @__PURE__ */ h6("button", { class: "plain action", "aria-label": `Delete ${field.name}`, onClick: () => actions.confirm(remove) }, "Delete"));
}
function TableItem({ table, isOpen, actions }) {
  const isCalculated = (column) => table.fields.some(({ name, problem }) => !problem && name.toLowerCase() === column.toLowerCase());
  return /* @__PURE__ */ h6("details", { open: isOpen, "aria-label": table.name }, /* @__PURE__ */ h6("summary", { class: "cut" }, table.name), /* @__PURE__ */ h6("div", null, /* @__PURE__ */ h6("button", { class: "plain link", onClick: () => actions.showRows(table) }, "Show rows"), /* @__PURE__ */ h6("h3", null, "Fields"), /* @__PURE__ */ h6("ul", null, table.columns.map(({ name, declared }) => /* @__PURE__ */ h6("li", { class: "column", key: name }, /* @__PURE__ */ h6("span", { class: "cut", title: name }, name), isCalculated(name) && /* @__PURE__ */ h6(Fx, null), /* @__PURE__ */ h6("span", { class: "grow" }), /* @__PURE__ */ h6("span", { class: "faint" }, declared.toLowerCase())))), /* @__PURE__ */ h6("h3", null, "Calculated fields"), /* @__PURE__ */ h6("ul", null, table.fields.map((field) => /* @__PURE__ */ h6(FieldItem, { key: field.name, table, field, actions }))), /* @__PURE__ */ h6("button", { class: "plain link", onClick: () => actions.edit(table, null) }, "New calculated field")));
}
function Remark({ text }) {
  return /* @__PURE__ */ h6("p", { class: "faint" }, /* @__PURE__ */ h6(Prose, { text }));
}
function Sidebar({ database, files, actions }) {
  const use = (name) => name.endsWith(".flux") ? `import ${JSON.stringify(name)}` : `read(${JSON.stringify(name)}).head(100)`;
  return /* @__PURE__ */ h6("nav", { "aria-label": "Tables and files" }, /* @__PURE__ */ h6("h1", null, "Flux console"), /* @__PURE__ */ h6("h2", { title: database?.name }, "Tables"), database === void 0 && /* @__PURE__ */ h6("p", { class: "faint busy" }, "Loading\u2026"), database === null && /* @__PURE__ */ h6(Remark, { text: "Start with `--db FILE` to edit calculated fields." }), database?.tables.length === 0 && /* @__PURE__ */ h6(Remark, { text: "This database has no tables yet. Create one with any SQLite client." }), database?.tables.map((table) => /* @__PURE__ */ h6(
    TableItem,
    {
      key: table.name,
      table,
      isOpen: database.tables.length <= MOST_OPEN_TABLES,
      actions
    }
  )), files && /* @__PURE__ */ h6(Fragment5, null, /* @__PURE__ */ h6("h2", { title: files.folder ?? "" }, "Files"), files.names.length === 0 && /* @__PURE__ */ h6(Remark, { text: files.folder ? "The data folder is empty." : "Start with `--data FOLDER` to query files." }), /* @__PURE__ */ h6("ul", null, files.names.map((name) => /* @__PURE__ */ h6("li", { key: name }, /* @__PURE__ */ h6("button", { class: "plain grow cut", title: "Use it in the query", onClick: () => actions.insert(use(name)) }, name))))));
}

// src/table_tab.tsx
import { Fragment as Fragment6, h as h7 } from "./vendor.js";
function TableTab({
  workspace,
  table,
  isShown
}) {
  const { outcome, send } = useCall("rows");
  const load = () => send({ table: table.name });
  usePolling(load, isShown);
  const cells = outcome?.value;
  return /* @__PURE__ */ h7(Panel, { isShown }, /* @__PURE__ */ h7(Status, { workspace, table, onComputed: () => void load() }), /* @__PURE__ */ h7(Problems, { problems: outcome?.problems ?? [] }), !outcome && /* @__PURE__ */ h7("p", { class: "empty busy" }, "Loading the rows\u2026"), cells?.rows.length === 0 && /* @__PURE__ */ h7("p", { class: "empty" }, "This table has no rows yet."), cells && cells.rows.length > 0 && /* @__PURE__ */ h7(Fragment6, null, /* @__PURE__ */ h7("p", { class: "faint" }, "The latest ", counted(cells.rows.length, "row"), ", newest first"), /* @__PURE__ */ h7(
    Grid,
    {
      label: "Rows",
      cells: { ...cells, rows: [...cells.rows].reverse() },
      missing: "NULL",
      calculated: table.fields.map(({ name }) => name)
    }
  )));
}

// src/app.tsx
import { Fragment as Fragment7, h as h8, render, useEffect as useEffect3, useRef as useRef5, useState as useState5 } from "./vendor.js";
var QUERY_TAB = 0;
var lastTab = QUERY_TAB;
function titleOf({ table, base, isDirty }) {
  return base === void 0 ? table : `${table} \u203A ${base?.name ?? "new field"}${isDirty ? " \u2022" : ""}`;
}
function TabList({
  tabs,
  shown,
  show,
  close
}) {
  const move = (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const all = [...event.currentTarget.querySelectorAll("[role=tab]")];
    const next = step && all.at((all.findIndex((tab) => tab.ariaSelected === "true") + step) % all.length);
    if (next) {
      next.focus();
      next.click();
    }
  };
  const button = (id, title) => /* @__PURE__ */ h8(
    "button",
    {
      class: "plain cut",
      role: "tab",
      "aria-selected": id === shown,
      tabIndex: id === shown ? 0 : -1,
      onClick: () => show(id)
    },
    title
  );
  return /* @__PURE__ */ h8("div", { role: "tablist", onKeyDown: move }, /* @__PURE__ */ h8("div", null, button(QUERY_TAB, "Query")), tabs.map((tab) => /* @__PURE__ */ h8("div", { key: tab.id }, button(tab.id, titleOf(tab)), /* @__PURE__ */ h8(
    "button",
    {
      class: "plain faint",
      "aria-label": `Close ${titleOf(tab)}`,
      tabIndex: tab.id === shown ? 0 : -1,
      onClick: () => close(tab)
    },
    "\xD7"
  ))));
}
function App() {
  const [database, setDatabase] = useState5(void 0);
  const [files, setFiles] = useState5(void 0);
  const [trouble, setTrouble] = useState5(void 0);
  const [tabs, setTabs] = useState5([]);
  const [chosen, show] = useState5(QUERY_TAB);
  const [question, confirm] = useState5(null);
  const [program, setProgram] = useState5(sessionStorage.getItem("program") ?? "");
  const shown = tabs.some(({ id }) => id === chosen) ? chosen : tabs.at(-1)?.id ?? QUERY_TAB;
  const loads = useRef5({ asked: 0, taken: 0 });
  const load = async () => {
    const number = ++loads.current.asked;
    const [overview, listing] = await Promise.all([ask("overview", {}), ask("files", {})]);
    if (number > loads.current.taken) {
      loads.current.taken = number;
      setTrouble(overview.problems?.[0]);
      if (!overview.problems) setDatabase(overview.value);
      if (listing.value) setFiles(listing.value);
    }
    return overview.value;
  };
  usePolling(load);
  useEffect3(() => sessionStorage.setItem("program", program), [program]);
  useEffect3(() => {
    onbeforeunload = tabs.some(({ isDirty }) => isDirty) ? (event) => event.preventDefault() : null;
  }, [tabs]);
  const open = (table, base) => {
    const known = base === null ? void 0 : tabs.find((tab) => tab.table === table && tab.base !== null && tab.base?.name === base?.name);
    if (!known) setTabs([...tabs, { id: ++lastTab, table, base }]);
    show(known?.id ?? lastTab);
  };
  const close = (tab) => {
    const act = () => setTabs((all) => all.filter(({ id }) => id !== tab.id));
    if (tab.isDirty)
      confirm({
        title: "Discard your changes?",
        text: "This field has changes that are not saved.",
        verb: "Discard",
        isDangerous: true,
        act
      });
    else act();
  };
  const actions = {
    showRows: (table) => open(table.name),
    edit: (table, field) => open(table.name, field),
    confirm,
    insert: (code) => {
      setProgram(program.trim() ? `${program.trimEnd()}
${code}` : code);
      show(QUERY_TAB);
    },
    // An editor with changes stays, and says that its field is gone.
    follow: async (table, field, newName) => {
      const base = (await load())?.tables.find(({ name }) => name === table.name)?.fields.find(({ name }) => name === newName);
      const follows = (tab) => tab.table === table.name && tab.base?.name === field.name && !tab.isDirty;
      setTabs(
        (all) => all.flatMap((tab) => !follows(tab) ? [tab] : base ? [{ id: ++lastTab, table: tab.table, base }] : [])
      );
    }
  };
  const panel = (tab) => {
    const [table, isShown] = [database?.tables.find(({ name }) => name === tab.table), tab.id === shown];
    if (!database || !table) {
      return /* @__PURE__ */ h8(Panel, { key: tab.id, isShown }, /* @__PURE__ */ h8("p", { class: "empty" }, "This table is no longer in the database."));
    }
    const common = { workspace: { database, confirm, refresh: async () => void await load() }, table, isShown };
    const change = (changed) => setTabs((all) => all.map((own) => own.id === tab.id ? { ...own, ...changed } : own));
    return tab.base === void 0 ? /* @__PURE__ */ h8(TableTab, { key: tab.id, ...common }) : /* @__PURE__ */ h8(FieldTab, { key: tab.id, ...common, base: tab.base, onChange: change });
  };
  return /* @__PURE__ */ h8(Fragment7, null, /* @__PURE__ */ h8(Sidebar, { database, files, actions }), /* @__PURE__ */ h8("main", null, /* @__PURE__ */ h8(TabList, { tabs, shown, show, close }), trouble && /* @__PURE__ */ h8("p", { class: "banner", role: "alert" }, /* @__PURE__ */ h8(Prose, { text: trouble.message })), /* @__PURE__ */ h8(QueryTab, { files, program, isShown: shown === QUERY_TAB, onChange: setProgram }), tabs.map(panel)), question && /* @__PURE__ */ h8(Dialog, { question, onClose: () => confirm(null) }));
}
document.body.replaceChildren();
render(/* @__PURE__ */ h8(App, null), document.body);
