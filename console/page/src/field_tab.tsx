// The editor of one calculated field.
import type { Cells, Draft, Field, Table } from "./api.js";
import { Editor } from "./editor.js";
import { problemsOf, useCall, useChecked } from "./requests.js";
import { Status, type Workspace } from "./status.js";
import { Fragment, type VNode, h, useLayoutEffect, useRef, useState } from "./vendor.js";
import { Grid, MODIFIER, Panel, Problems } from "./widgets.js";

const TYPES = ["bool", "int", "float64", "string"];
const TYPE_OF_KIND: Record<string, string> = { signal: "bool", num: "float64", str: "string" };
const EVENTS = ["insert", "update", "delete"];
const BLANK: Draft = { name: "", type: "float64", script: "", triggers: [], events: [], enabled: true };

function draftOf(field: Draft | null): Draft {
  const { name, type, script, triggers, events, enabled } = field ?? BLANK;
  // The editor ends every line the same way.
  return { name, type, script: script.replace(/\r\n?/g, "\n"), triggers, events, enabled };
}

interface ChoicesProps {
  label: string;
  options: string[];
  chosen: string[];
  /** What it means to choose none. */
  otherwise: string;
  onChange: (chosen: string[]) => void;
}

function Choices({ label, options, chosen, otherwise, onChange }: ChoicesProps): VNode {
  const toggled = (option: string): string[] =>
    chosen.includes(option) ? chosen.filter((own) => own !== option) : [...chosen, option];
  return (
    <>
      <span>{label}</span>
      <div role="group" aria-label={label}>
        {[...new Set([...options, ...chosen])].map((option) => (
          <label class="choice" key={option}>
            <input type="checkbox" checked={chosen.includes(option)} onChange={() => onChange(toggled(option))} />
            <span class="cut">{option}</span>
          </label>
        ))}
        {chosen.length === 0 && <span class="faint">{otherwise}</span>}
      </div>
    </>
  );
}

/** The last column says why a script failed, and is left out if none did. */
function asPreview({ columns, rows }: Cells): Cells {
  const end = rows.some((row) => row.at(-1) !== null) ? undefined : -1;
  return {
    columns: columns.slice(0, end).map(({ name, kind }) => ({ name, kind: TYPE_OF_KIND[kind] ?? kind })),
    rows: rows.map((row) => row.slice(0, end)),
  };
}

interface Props {
  workspace: Workspace;
  table: Table;
  /** The field as it was loaded or saved here. */
  base: Field | null;
  isShown: boolean;
  onChange: (change: { base?: Field | null; isDirty?: boolean }) => void;
}

export function FieldTab({ workspace, table, base, isShown, onChange }: Props): VNode {
  const [draft, setDraft] = useState(draftOf(base));
  const [preview, saving, nameBox] = [useCall("field/preview"), useCall("field/save"), useRef<HTMLInputElement>(null)];
  const [isSaving, setSaving] = useState(false);
  const edit = (change: Partial<Draft>): void => setDraft((old) => ({ ...old, ...change }));
  const isDirty = JSON.stringify(draft) !== JSON.stringify(draftOf(base));
  const stored = table.fields.find(({ name }) => name === base?.name) ?? null;
  const isOvertaken = base !== null && stored?.revision !== base.revision && !isSaving;

  const request = { table: table.name, base, draft: { ...draft, name: draft.name.trim() } };
  // A script can be tried before it has a name.
  const trial = { ...request, draft: { ...request.draft, name: request.draft.name || "unnamed" } };
  const checked = useChecked("field/check", draft.script.trim() ? trial : null);
  const refused =
    (saving.answers(request) && saving.outcome?.problems) || (preview.answers(trial) && preview.outcome?.problems);
  const problems = refused || problemsOf(checked);
  const canSave = isDirty && request.draft.name !== "" && draft.script.trim() !== "" && !isSaving;

  const take = (field: Field | null): void => {
    setDraft(draftOf(field));
    onChange({ base: field });
  };
  const save = async (over: Field | null): Promise<void> => {
    setSaving(true);
    const saved = (await saving.send({ ...request, base: over }))?.value;
    await workspace.refresh();
    if (saved) {
      setDraft((now) => ({ ...now, name: now.name.trim() }));
      onChange({ base: saved });
    }
    setSaving(false);
  };
  useLayoutEffect(() => onChange({ isDirty }), [isDirty]);
  useLayoutEffect(() => nameBox.current?.focus(), []);
  // With nothing to lose, it follows the stored field.
  useLayoutEffect(() => void (isOvertaken && stored && !isDirty && take(stored)), [stored?.revision]);

  const shown = preview.outcome?.value;
  return (
    <Panel
      isShown={isShown}
      shortcuts={{ Enter: () => void preview.send(trial), s: () => void (canSave && save(base)) }}
    >
      <Status workspace={workspace} table={table} />
      {isOvertaken && (
        <div class="banner" role="alert">
          <p>
            {stored
              ? "Someone else has changed this field. Theirs is:"
              : "This field has been renamed or deleted elsewhere."}
          </p>
          {stored && <pre>{stored.script}</pre>}
          <div class="row">
            {stored && <button onClick={() => take(stored)}>Take theirs</button>}
            <button onClick={() => void save(stored)}>{stored ? "Replace it with mine" : "Save as a new field"}</button>
          </div>
        </div>
      )}
      <div class="settings">
        <span>Field</span>
        <div class="row">
          <input
            type="text"
            ref={nameBox}
            aria-label="Name"
            placeholder="Name"
            value={draft.name}
            onInput={(event) => edit({ name: event.currentTarget.value })}
          />
          <select aria-label="Type" value={draft.type} onChange={(event) => edit({ type: event.currentTarget.value })}>
            {TYPES.map((type) => (
              <option>{type}</option>
            ))}
          </select>
          <label class="choice">
            <input type="checkbox" checked={draft.enabled} onChange={() => edit({ enabled: !draft.enabled })} />
            Enabled
          </label>
        </div>
        <Choices
          label="Triggers"
          options={table.columns.map(({ name }) => name).filter((name) => name !== base?.name)}
          chosen={draft.triggers}
          otherwise="With none, it runs in every row."
          onChange={(triggers) => edit({ triggers })}
        />
        <Choices
          label="Events"
          options={EVENTS}
          chosen={draft.events}
          otherwise="With none, it runs on all."
          onChange={(events) => edit({ events })}
        />
      </div>
      <Editor
        label="Script"
        language="lua"
        text={draft.script}
        hint="return row.price * row.size"
        problems={problems}
        onChange={(script) => edit({ script })}
      />
      <div class="row">
        <button class="primary" disabled={!canSave} onClick={() => void save(base)}>
          Save<kbd aria-hidden>{MODIFIER}+S</kbd>
        </button>
        <button disabled={!draft.script.trim()} onClick={() => void preview.send(trial)}>
          Preview<kbd aria-hidden>{MODIFIER}+Enter</kbd>
        </button>
        <span class={isSaving || preview.isBusy ? "faint busy" : "faint"}>
          {isDirty
            ? "Not saved"
            : base && "Saved. Rows that were computed before keep their values until you recompute."}
        </span>
      </div>
      <Problems problems={problems} />
      {!shown && (
        <p class="empty">A preview runs the script on the latest rows, from empty state, and writes nothing.</p>
      )}
      {shown?.rows.length === 0 && <p class="empty">This table has no rows to preview.</p>}
      {shown && shown.rows.length > 0 && (
        <Grid
          label="Preview"
          cells={asPreview(shown)}
          missing="NULL"
          calculated={[trial.draft.name, ...table.fields.map(({ name }) => name)]}
          marked={trial.draft.name}
          isStale={JSON.stringify(preview.asked?.draft) !== JSON.stringify(trial.draft)}
        />
      )}
    </Panel>
  );
}
