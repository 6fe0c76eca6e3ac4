// Reads {source, calls}, and runs each call of onDelete with the globals that Segment gives a destination function.
const { source, calls } = JSON.parse(require("node:fs").readFileSync(0, "utf8"));
class RetryError extends Error {}
const onDelete = new Function("crypto", "RetryError", `${source}; return onDelete`)(require("node:crypto"), RetryError);

const outcomes = calls.map(call => onDelete(...call).then(() => "done", error => (error instanceof RetryError ? "retry" : "failed")));
Promise.all(outcomes).then(all => process.stdout.write(JSON.stringify(all)));
