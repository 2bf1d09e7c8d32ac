// All that the page takes from its libraries. It is bundled apart, since it hardly ever changes.
export { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
export { StreamLanguage, bracketMatching, indentOnInput, syntaxHighlighting } from "@codemirror/language";
export { lua } from "@codemirror/legacy-modes/mode/lua";
export { simpleMode } from "@codemirror/legacy-modes/mode/simple-mode";
export { setDiagnostics } from "@codemirror/lint";
export { EditorView, keymap, lineNumbers, placeholder } from "@codemirror/view";
export { classHighlighter } from "@lezer/highlight";
export { Fragment, h, render } from "preact";
export type { ComponentChildren, VNode } from "preact";
export { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
