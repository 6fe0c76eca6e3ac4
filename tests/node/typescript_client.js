// Reads {document, program}. Generates a client from the OpenAPI document, compiles it strictly with the program,
// and prints the compiler's complaints and what the program's `main` gives.
const fs = require("node:fs");
const path = require("node:path");
const ts = require("typescript");
const { generateSource } = require("oazapfts");

async function run({ document, program }, folder) {
  fs.writeFileSync(path.join(folder, "openapi.json"), JSON.stringify(document));
  fs.writeFileSync(path.join(folder, "penchant.ts"), await generateSource(path.join(folder, "openapi.json"), { optimistic: true }));
  fs.writeFileSync(path.join(folder, "main.ts"), program);
  const compiled = ts.createProgram([path.join(folder, "main.ts")], {
    strict: true,
    skipLibCheck: true,
    module: ts.ModuleKind.NodeNext,
    lib: ["lib.es2017.d.ts", "lib.dom.d.ts"],
    types: [],
  });
  const complaints = ts.getPreEmitDiagnostics(compiled).map(one => ts.flattenDiagnosticMessageText(one.messageText, "\n"));
  compiled.emit();
  return { complaints, result: await require(path.join(folder, "main.js")).main() };
}

// Here the client finds its runtime.
const folder = fs.mkdtempSync(path.join(__dirname, ".client-"));
run(JSON.parse(fs.readFileSync(0, "utf8")), folder)
  .then(outcome => process.stdout.write(JSON.stringify(outcome)))
  .finally(() => fs.rmSync(folder, { recursive: true }));
