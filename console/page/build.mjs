// Makes the two scripts in ../assets. They are committed, so that building Flux needs no Node.
import { build } from "esbuild";
import { readFileSync, writeFileSync } from "node:fs";

const common = { bundle: true, format: "esm", target: "es2022", outdir: "../assets" };
await build({ ...common, entryPoints: ["src/app.tsx"], external: ["./vendor.js"] });
const vendor = await build({ ...common, entryPoints: ["src/vendor.ts"], minify: true, metafile: true });

const folders = Object.keys(vendor.metafile.inputs).map((file) => file.match(/^node_modules\/(@[^/]+\/)?[^/]+/)?.[0]);
const licences = [...new Set(folders.filter(Boolean))]
  .sort()
  .map((folder) => `${folder.replace("node_modules/", "")}\n\n${readFileSync(`${folder}/LICENSE`, "utf8").trim()}\n`);
writeFileSync("../assets/vendor-licences.txt", licences.join("\n\n"));
