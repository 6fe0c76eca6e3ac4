// Reads {scripts, visitors} and prints, for each visitor, the places of the profile scripts that return "true".
const { scripts, visitors } = JSON.parse(require("node:fs").readFileSync(0, "utf8"));
const compiled = scripts.map(script => new Function("mbox", script));

const answers = visitors.map(parameters => {
  const mbox = { param: name => (Object.hasOwn(parameters, name) ? parameters[name] : null) };
  return compiled.flatMap((script, place) => (script(mbox) === "true" ? [place] : []));
});
process.stdout.write(JSON.stringify(answers));
