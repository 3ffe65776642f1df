// A certified OpenID Connect provider on loopback. Its people are in people.json, which tests edit while it runs.
import { generateKeyPairSync } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import Provider from "oidc-provider";

const [port, callback] = process.argv.slice(2);
const key = generateKeyPairSync("rsa", { modulusLength: 2048, privateKeyEncoding: { format: "jwk" } }).privateKey;
const provider = new Provider(`http://localhost:${port}`, {
  clients: [{ client_id: "sealcase", client_secret: "a secret of no value", redirect_uris: [callback] }],
  pkce: { required: () => true },
  jwks: { keys: [key] },
  cookies: { keys: ["of no value"] },
  claims: { profile: ["preferred_username"], email: ["email", "email_verified"], groups: ["groups", "roles"] },
  // The library's own pages load a font from another host.
  features: { devInteractions: { enabled: false } },
  findAccount: (_, id) => ({ accountId: id, claims: () => ({ sub: id, ...JSON.parse(readFileSync("people.json"))[id] }) }),
});
const answer = provider.callback();

async function logIn(request, response) {
  const { params } = await provider.interactionDetails(request, response);
  const accountId = new URL(request.url, provider.issuer).searchParams.get("person");
  if (!accountId) {
    response.setHeader("content-type", "text/html");
    return response.end('<link rel="icon" href="data:,"><form><label>Person <input name="person"></label></form>');
  }
  if (accountId === "nobody") return provider.interactionFinished(request, response, { error: "access_denied" });
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  await provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
}

createServer((request, response) => {
  (request.url.startsWith("/interaction/") ? logIn : answer)(request, response);
}).listen(Number(port), "127.0.0.1");
