// A stand-in for at.js, which Adobe hands out only inside a Target account. It makes the calls that the source of
// at.js 2.11.4 makes: how parameters are flattened and sorted, which calls get which, and when providers are asked.
window.adobe = { target: (() => {
  const GLOBAL = "target-global-mbox";
  const { serverDomain, dataProviders = [] } = window.targetGlobalSettings;
  const address = `http://${serverDomain}/rest/v1/delivery?client=acme&sessionId=${crypto.randomUUID()}&version=2.11.4`;
  const context = { channel: "web", address: { url: location.href } };
  let provided = {}, id;

  // Arrays are objects too, so that `ids: [7]` becomes `ids.0`.
  const flat = (object, prefix = "") => Object.entries(object).flatMap(([key, value]) =>
    value && typeof value === "object" ? flat(value, `${prefix}${key}.`) : [[prefix + key, value]]);
  const from = name => Object.fromEntries(flat(window[name]?.() ?? {}));
  const pageParams = mbox => ({ ...from("targetPageParamsAll"), ...(mbox === GLOBAL && from("targetPageParams")) });

  function details({ orderId, orderTotal, productPurchasedId, productId, ...others }) {
    const parameters = {}, profileParameters = {};
    for (const [name, value] of Object.entries(others)) {
      if (name.startsWith("profile.")) profileParameters[name.slice(8)] = value ?? "";
      else parameters[name] = value ?? "";
    }
    const order = orderId && { id: orderId, total: parseFloat(orderTotal), purchasedProductIds: productPurchasedId?.split(",") };
    return { parameters, profileParameters, order, product: productId && { id: productId } };
  }

  async function getOffer({ mbox, params }) {
    const answers = dataProviders.map(({ provider }) => new Promise(resolve => provider((_, given) => resolve(given))));
    provided = Object.assign({}, ...(await Promise.all(answers)));
    const own = details({ ...provided, ...pageParams(mbox), ...params });
    const execute = mbox === GLOBAL ? { pageLoad: own } : { mboxes: [{ index: 0, name: mbox, ...own }] };
    const body = JSON.stringify({ requestId: crypto.randomUUID(), id, context, execute });
    const reply = await (await fetch(address, { method: "POST", body, credentials: "include" })).json();
    if (reply.status && reply.message) throw new Error(reply.message);
    id = reply.id;
    return reply.execute?.mboxes?.[0].options?.[0].content;
  }

  // A beacon tells nothing of its reply. This one gives the status, so that a test can wait for it.
  async function trackEvent({ mbox, params, type = "display" }) {
    const own = { id: crypto.randomUUID(), type, timestamp: Date.now(), mbox: { name: mbox } };
    const notifications = [{ ...own, ...details({ ...pageParams(mbox), ...params }) }];
    const body = JSON.stringify({ requestId: crypto.randomUUID(), id, context: { ...context, beacon: true }, notifications });
    return (await fetch(address, { method: "POST", body, credentials: "include" })).status;
  }

  return { pageLoad: () => getOffer({ mbox: GLOBAL }), getOffer, trackEvent };
})() };
