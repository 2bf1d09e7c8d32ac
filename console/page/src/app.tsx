// The page: the sidebar, and the open tabs.
import { type Database, type Field, type Files, type Problem, ask } from "./api.js";
import { FieldTab } from "./field_tab.js";
import { QueryTab } from "./query_tab.js";
import { usePolling } from "./requests.js";
import { type Actions, Sidebar } from "./sidebar.js";
import { TableTab } from "./table_tab.js";
import { Fragment, type VNode, h, render, useEffect, useRef, useState } from "./vendor.js";
import { Dialog, Panel, Prose, type Question } from "./widgets.js";

/** The rows of a table, or with a `base` the editor of a field, which is null for a new one. */
interface Tab {
  id: number;
  table: string;
  base?: Field | null;
  isDirty?: boolean;
}

const QUERY_TAB = 0;
let lastTab = QUERY_TAB;

function titleOf({ table, base, isDirty }: Tab): string {
  return base === undefined ? table : `${table} › ${base?.name ?? "new field"}${isDirty ? " •" : ""}`;
}

function TabList({
  tabs,
  shown,
  show,
  close,
}: {
  tabs: Tab[];
  shown: number;
  show: (id: number) => void;
  close: (tab: Tab) => void;
}): VNode {
  const move = (event: KeyboardEvent & { currentTarget: HTMLElement }): void => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const all = [...event.currentTarget.querySelectorAll<HTMLElement>("[role=tab]")];
    const next = step && all.at((all.findIndex((tab) => tab.ariaSelected === "true") + step) % all.length);
    if (next) {
      next.focus();
      next.click();
    }
  };
  const button = (id: number, title: string): VNode => (
    <button
      class="plain cut"
      role="tab"
      aria-selected={id === shown}
      tabIndex={id === shown ? 0 : -1}
      onClick={() => show(id)}
    >
      {title}
    </button>
  );
  return (
    <div role="tablist" onKeyDown={move}>
      <div>{button(QUERY_TAB, "Query")}</div>
      {tabs.map((tab) => (
        <div key={tab.id}>
          {button(tab.id, titleOf(tab))}
          <button
            class="plain faint"
            aria-label={`Close ${titleOf(tab)}`}
            tabIndex={tab.id === shown ? 0 : -1}
            onClick={() => close(tab)}
          >
            ×
          </button>
        </div>
      ))}
    </div>
  );
}

function App(): VNode {
  const [database, setDatabase] = useState<Database | null | undefined>(undefined);
  const [files, setFiles] = useState<Files | undefined>(undefined);
  const [trouble, setTrouble] = useState<Problem | undefined>(undefined);
  const [tabs, setTabs] = useState<Tab[]>([]);
  const [chosen, show] = useState(QUERY_TAB);
  const [question, confirm] = useState<Question | null>(null);
  const [program, setProgram] = useState(sessionStorage.getItem("program") ?? "");
  const shown = tabs.some(({ id }) => id === chosen) ? chosen : (tabs.at(-1)?.id ?? QUERY_TAB);
  const loads = useRef({ asked: 0, taken: 0 });

  const load = async (): Promise<Database | null | undefined> => {
    const number = ++loads.current.asked;
    const [overview, listing] = await Promise.all([ask("overview", {}), ask("files", {})]);
    // An answer that was overtaken would make a saved field look changed.
    if (number > loads.current.taken) {
      loads.current.taken = number;
      setTrouble(overview.problems?.[0]);
      if (!overview.problems) setDatabase(overview.value);
      if (listing.value) setFiles(listing.value);
    }
    return overview.value;
  };
  usePolling(load);
  useEffect(() => sessionStorage.setItem("program", program), [program]);
  useEffect(() => {
    onbeforeunload = tabs.some(({ isDirty }) => isDirty) ? (event) => event.preventDefault() : null;
  }, [tabs]);

  const open = (table: string, base?: Field | null): void => {
    const known =
      base === null
        ? undefined
        : tabs.find((tab) => tab.table === table && tab.base !== null && tab.base?.name === base?.name);
    if (!known) setTabs([...tabs, { id: ++lastTab, table, base }]);
    show(known?.id ?? lastTab);
  };
  const close = (tab: Tab): void => {
    const act = (): void => setTabs((all) => all.filter(({ id }) => id !== tab.id));
    if (tab.isDirty)
      confirm({
        title: "Discard your changes?",
        text: "This field has changes that are not saved.",
        verb: "Discard",
        isDangerous: true,
        act,
      });
    else act();
  };
  const actions: Actions = {
    showRows: (table) => open(table.name),
    edit: (table, field) => open(table.name, field),
    confirm,
    insert: (code) => {
      setProgram(program.trim() ? `${program.trimEnd()}\n${code}` : code);
      show(QUERY_TAB);
    },
    // An editor with changes stays, and says that its field is gone.
    follow: async (table, field, newName) => {
      const base = (await load())?.tables
        .find(({ name }) => name === table.name)
        ?.fields.find(({ name }) => name === newName);
      const follows = (tab: Tab): boolean => tab.table === table.name && tab.base?.name === field.name && !tab.isDirty;
      setTabs((all) =>
        all.flatMap((tab) => (!follows(tab) ? [tab] : base ? [{ id: ++lastTab, table: tab.table, base }] : [])),
      );
    },
  };

  const panel = (tab: Tab): VNode => {
    const [table, isShown] = [database?.tables.find(({ name }) => name === tab.table), tab.id === shown];
    if (!database || !table) {
      return (
        <Panel key={tab.id} isShown={isShown}>
          <p class="empty">This table is no longer in the database.</p>
        </Panel>
      );
    }
    const common = { workspace: { database, confirm, refresh: async () => void (await load()) }, table, isShown };
    const change = (changed: Partial<Tab>): void =>
      setTabs((all) => all.map((own) => (own.id === tab.id ? { ...own, ...changed } : own)));
    return tab.base === undefined ? (
      <TableTab key={tab.id} {...common} />
    ) : (
      <FieldTab key={tab.id} {...common} base={tab.base} onChange={change} />
    );
  };
  return (
    <>
      <Sidebar database={database} files={files} actions={actions} />
      <main>
        <TabList tabs={tabs} shown={shown} show={show} close={close} />
        {trouble && (
          <p class="banner" role="alert">
            <Prose text={trouble.message} />
          </p>
        )}
        <QueryTab files={files} program={program} isShown={shown === QUERY_TAB} onChange={setProgram} />
        {tabs.map(panel)}
      </main>
      {question && <Dialog question={question} onClose={() => confirm(null)} />}
    </>
  );
}

document.body.replaceChildren();
render(<App />, document.body);
