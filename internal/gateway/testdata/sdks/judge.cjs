// Reads a JSON array of requests, and prints for each why its provider's SDK refuses it, or "".
// The SDKs are found through NODE_PATH.
"use strict";
const assert = require("node:assert");
const fs = require("node:fs");

// Debian 12's Node.js 18 has these, but not as globals.
globalThis.File ??= require("node:buffer").File;
globalThis.crypto ??= require("node:crypto").webcrypto;
const load = (file) => import(process.env.NODE_PATH + "/" + file); // import heeds no NODE_PATH

let now = Date.now();
globalThis.Date = class extends Date {
  constructor(...given) {
    super(...(given.length ? given : [now]));
  }
  static now() {
    return now;
  }
};

const asFetch = (r) => new Request(r.url, { method: r.method, headers: r.headers, body: r.body });
const asLambda = (r) => ({ httpMethod: r.method, path: "/", headers: r.headers, body: r.body, isBase64Encoded: false });
const silent = { debug() {}, info() {}, warn() {}, error() {}, setLevel() {}, getLevel() {}, setName() {} };

function standard(r) {
  new (require("standardwebhooks").Webhook)(r.secret).verify(r.body, r.headers);
}

// Each judge calls an SDK as its manual says that a handler should.
const judges = {
  async adyen(r) {
    const { hmacValidator } = require("@adyen/api-library");
    const [item] = JSON.parse(r.body).notificationItems;
    assert(new hmacValidator().validateHMAC(item.NotificationRequestItem, r.secret));
  },
  async discord(r) {
    const { verifyKey } = require("discord-interactions");
    assert(await verifyKey(r.body, r.headers["x-signature-ed25519"], r.headers["x-signature-timestamp"], r.secret));
  },
  async github(r) {
    const { Webhooks } = await load("@octokit/webhooks/dist-bundle/index.js");
    await new Webhooks({ secret: r.secret, log: silent }).verifyAndReceive({
      id: r.headers["x-github-delivery"], name: r.headers["x-github-event"], signature: r.headers["x-hub-signature-256"], payload: r.body,
    });
  },
  gitlab: standard,
  async hubspot(r) {
    const { Signature } = require("@hubspot/api-client");
    const request = { clientSecret: r.secret, requestBody: r.body, url: r.url, method: r.method };
    assert(Signature.isValid({ ...request, signature: r.headers["x-hubspot-signature"] }));
    assert(Signature.isValid({
      ...request, signatureVersion: "v3", signature: r.headers["x-hubspot-signature-v3"], timestamp: r.headers["x-hubspot-request-timestamp"],
    }));
  },
  async linear(r) {
    // Older versions take the time from their caller, or from a header.
    for (const version of ["@linear/sdk", "linear-sdk-75"]) {
      const client = new (await load(version + "/dist/webhooks/index.mjs")).LinearWebhookClient(r.secret);
      assert.equal((await client.createHandler()(asFetch(r))).status, 200);
      for (const time of [JSON.parse(r.body).webhookTimestamp, r.headers["linear-timestamp"]]) {
        assert(time && client.verify(Buffer.from(r.body), r.headers["linear-signature"], time));
        client.parseData(Buffer.from(r.body), r.headers["linear-signature"], time);
      }
    }
  },
  async paddle(r) {
    const { Paddle } = require("@paddle/paddle-node-sdk");
    assert((await new Paddle("key", { logLevel: "none" }).webhooks.unmarshal(r.body, r.secret, r.headers["paddle-signature"])).eventId);
  },
  async sendgrid(r) {
    const sdk = new (require("@sendgrid/eventwebhook").EventWebhook)();
    const header = (name) => r.headers["x-twilio-email-event-webhook-" + name];
    assert(sdk.verifySignature(sdk.convertPublicKeyToECDSA(r.secret), r.body, header("signature"), header("timestamp")));
  },
  async shopify(r) {
    require("@shopify/shopify-api/adapters/web-api");
    const { shopifyApi } = require("@shopify/shopify-api");
    const sdk = shopifyApi({
      apiKey: "key", apiSecretKey: r.secret, hostName: "app.example.com", apiVersion: "2026-01", isEmbeddedApp: false, logger: { log() {} },
    });
    const result = await sdk.webhooks.validate({ rawBody: r.body, rawRequest: asFetch(r) });
    assert(result.valid, JSON.stringify(result));
  },
  async slack(r) {
    const { App, AwsLambdaReceiver } = require("@slack/bolt");
    const receiver = new AwsLambdaReceiver({ signingSecret: r.secret, logger: silent });
    let heard = false;
    new App({ receiver, logger: silent, authorize: async () => ({ botToken: "xoxb-", botId: "B0", botUserId: "U0" }) }).event(/./, async () => {
      heard = true;
    });
    assert.equal((await receiver.toHandler()(asLambda(r))).statusCode, 200);
    assert(heard);
  },
  async square(r) {
    assert(await require("square").WebhooksHelper.verifySignature({
      requestBody: r.body, signatureHeader: r.headers["x-square-hmacsha256-signature"], signatureKey: r.secret, notificationUrl: r.url,
    }));
  },
  async "standard-webhooks"(r) {
    standard(r);
    // Clerk's and Resend's handlers pass on these alone.
    const svix = Object.entries(r.headers).filter(([name]) => name.startsWith("svix-"));
    new (require("svix").Webhook)(r.secret).verify(r.body, Object.fromEntries(svix));
  },
  async stripe(r) {
    require("stripe").webhooks.constructEvent(r.body, r.headers["stripe-signature"], r.secret);
  },
  async twilio(r) {
    const fields = Object.fromEntries(new URLSearchParams(r.body));
    assert(require("twilio").validateRequest(r.secret, r.headers["x-twilio-signature"], r.url, fields));
  },
  async zoom(r) {
    const receiver = new (require("@zoom/rivet/users").AwsLambdaReceiver)({ webhooksSecretToken: r.secret });
    receiver.init({ eventEmitter: { async emit() {} } });
    assert.equal((await (await receiver.start())(asLambda(r), {})).statusCode, 200);
  },
};

async function main() {
  const print = console.log;
  Object.assign(console, silent, { log() {} });
  const refusals = [];
  for (const r of JSON.parse(fs.readFileSync(0, "utf8"))) {
    now = r.now;
    try {
      await judges[r.provider](r);
      refusals.push("");
    } catch (error) {
      refusals.push(String(error));
    }
  }
  print(JSON.stringify(refusals));
}

main();
