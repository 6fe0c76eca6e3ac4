// Reads {options, calls}, makes the calls with Adobe's SDK, and prints their results and every request that it sent.
const { options, calls, loseReplies = 0 } = JSON.parse(require("node:fs").readFileSync(0, "utf8"));

const sent = [];
const pending = new Set();
const realFetch = fetch;
let toLose = loseReplies;

// The SDK's own addresses are Adobe's, so nothing but this machine may be reached.
globalThis.fetch = (url, init = {}) => {
  if (new URL(url).hostname !== "127.0.0.1") {
    console.error(`The SDK tried to reach ${url}`);
    process.exit(1);
  }
  const headers = { ...init.headers, ...(options.origin && { Origin: options.origin }) };
  const fetching = realFetch(url, { ...init, headers }).then(response => {
    sent.push({ status: response.status, body: init.body ? JSON.parse(init.body) : null });
    if (init.body && toLose-- > 0) throw new Error("The connection broke.");
    return response;
  });
  const settled = fetching.catch(() => {}).finally(() => pending.delete(settled));
  pending.add(settled);
  return fetching;
};

async function quiet() {
  do {
    await Promise.all(pending);
    await new Promise(resolve => setTimeout(resolve, 1));
  } while (pending.size);
}

async function run(client) {
  const results = [];
  for (const { method = "getOffers", names, ...given } of calls) {
    try {
      if (names) {
        results.push((await client.getAttributes(names, given)).asObject());
      } else {
        const { response, targetCookie } = await client[method](given);
        results.push({ ...response, cookie: targetCookie.value });
      }
    } catch (error) {
      results.push({ error: error.message });
    }
    if (given.request?.execute || names) await quiet();
  }
  await quiet();
  process.stdout.write(JSON.stringify({ results, sent }), () => process.exit(0));
}

const client = require("@adobe/target-nodejs-sdk").create({
  ...options,
  logger: { error: message => /artifact/i.test(message) && (console.error(message), process.exit(1)) },
  events: { clientReady: () => run(client) },
});
