// Reads {conditions, visitors} and prints, for each visitor, the places of the conditions that Adobe's SDK finds true.
const http = require("node:http");
const TargetClient = require("@adobe/target-nodejs-sdk");

const { conditions, visitors } = JSON.parse(require("node:fs").readFileSync(0, "utf8"));
const GLOBAL = "target-global-mbox";
const rules = conditions.map((condition, place) => ({
  ruleKey: `${place}`,
  activityId: place,
  meta: { "activity.id": place, "experience.id": 0, "audience.ids": [] },
  condition,
  consequence: { name: GLOBAL, metrics: [], options: [{ type: "json", eventToken: `${place}`, content: { place } }] },
}));
const artifact = {
  version: "1.0.0",
  meta: { clientCode: "test", environment: "production" },
  globalMbox: GLOBAL,
  geoTargetingEnabled: false,
  responseTokens: [],
  remoteMboxes: [],
  remoteViews: [],
  localMboxes: [GLOBAL],
  localViews: [],
  rules: { views: {}, mboxes: { [GLOBAL]: rules } },
};

async function decideAll(client) {
  const answers = [];
  for (const parameters of visitors) {
    const { response } = await client.getOffers({ request: { prefetch: { pageLoad: { parameters } } } });
    answers.push((response.prefetch.pageLoad.options ?? []).map(option => option.content.place));
  }
  process.stdout.write(JSON.stringify(answers), () => process.exit(0));
}

// The SDK calls home even when it decides on the device, so home is this process.
const home = http.createServer((request, response) => {
  response.setHeader("Content-Type", "application/json");
  response.end(JSON.stringify(request.url === "/rules.json" ? artifact : { status: 200 }));
});
home.listen(0, "127.0.0.1", () => {
  const serverDomain = `127.0.0.1:${home.address().port}`;
  const client = TargetClient.create({
    client: "test",
    organizationId: "test@AdobeOrg",
    serverDomain,
    secure: false,
    decisioningMethod: "on-device",
    artifactLocation: `http://${serverDomain}/rules.json`,
    pollingInterval: 0,
    telemetryEnabled: false,
    events: { clientReady: () => decideAll(client) },
  });
});
