// A Segment destination function that passes deletions on to Penchant, which Webhooks (Actions) does not.
// Give it two settings: `url`, the server's address, and the sensitive `secret`, its PENCHANT_SEGMENT_SECRET.
async function onDelete({ userId, timestamp, receivedAt }, { url, secret }) {
  const body = JSON.stringify({ type: "delete", userId, timestamp, receivedAt });
  const signature = crypto.createHmac("sha1", secret).update(body).digest("hex");
  const headers = { "Content-Type": "application/json", "X-Signature": signature };
  const address = `${url.replace(/\/$/, "")}/v1/webhooks/segment`;
  const response = await fetch(address, { method: "POST", headers, body }).catch(error => {
    throw new RetryError(error.message);
  });
  if (response.ok) return;
  const Failure = response.status >= 500 || response.status === 429 ? RetryError : Error;
  throw new Failure(`Penchant answered ${response.status}: ${await response.text()}`);
}
