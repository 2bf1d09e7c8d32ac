// Says whether anything is computing a table, and offers to.
import type { Database, Table } from "./api.js";
import { problemsOf, useCall } from "./requests.js";
import { Fragment, type VNode, h } from "./vendor.js";
import { Problems, Prose, type Question, counted } from "./widgets.js";

/** What a tab needs of the page around it. */
export interface Workspace {
  database: Database;
  refresh: () => Promise<void>;
  confirm: (question: Question) => void;
}

function describe(database: Database, table: Table, canRun: boolean): string {
  if (!canRun) {
    return `Nothing is computing this table: ${table.fields.length ? "none of its fields can run" : "it has no calculated fields yet"}.`;
  }
  const backlog =
    table.waiting === null
      ? "All its rows are waiting."
      : table.waiting
        ? `Waiting: ${counted(table.waiting, "change")}.`
        : "No changes are waiting.";
  return database.isWatched
    ? `\`fluxc calc run --watch\` is computing this table. ${backlog}`
    : `Nothing is computing this table. ${backlog} \`fluxc calc run --watch\` keeps it current.`;
}

export function Status({
  workspace,
  table,
  onComputed,
}: {
  workspace: Workspace;
  table: Table;
  onComputed?: () => void;
}): VNode {
  const call = useCall("compute");
  const canRun = table.fields.some(({ enabled, problem }) => enabled && !problem);
  const compute = async (all: boolean): Promise<void> => {
    await call.send({ table: table.name, all });
    await workspace.refresh();
    onComputed?.();
  };
  const recompute: Question = {
    title: `Recompute ${table.name}?`,
    text: "Its state and its calculated cells are cleared, and every row goes through today's formulas. Values from older formulas are lost.",
    verb: "Recompute",
    isDangerous: true,
    act: () => void compute(true),
  };
  return (
    <>
      <div class="status row">
        <span class={canRun && workspace.database.isWatched ? "dot live" : "dot"} />
        <span class="grow" role="status">
          {call.isBusy ? (
            <span class="busy">Computing…</span>
          ) : (
            <Prose text={describe(workspace.database, table, canRun)} />
          )}
        </span>
        {call.outcome?.value && <span class="faint">Computed {counted(call.outcome.value.rows, "row")}</span>}
        <button disabled={!canRun || call.isBusy || table.waiting === 0} onClick={() => void compute(false)}>
          Compute now
        </button>
        <button disabled={!canRun || call.isBusy} onClick={() => workspace.confirm(recompute)}>
          Recompute all…
        </button>
      </div>
      <Problems problems={problemsOf(call.outcome)} />
    </>
  );
}
