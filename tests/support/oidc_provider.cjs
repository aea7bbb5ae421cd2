// Runs the package oidc-provider on loopback. Arguments: port, crdtrack's callback, accounts as JSON.
const { pathToFileURL } = require("node:url");

const [port, callback, accounts] = process.argv.slice(2);
const people = JSON.parse(accounts);
const client = { redirect_uris: [callback] };

import(pathToFileURL(require.resolve("oidc-provider"))).then(({ Provider }) => {
  const provider = new Provider(`http://127.0.0.1:${port}`, {
    clients: [
      { ...client, client_id: "crdtrack", client_secret: process.env.CLIENT_SECRET },
      { ...client, client_id: "public", token_endpoint_auth_method: "none" },
    ],
    claims: { profile: ["preferred_username"], email: ["email", "email_verified"], groups: ["groups"] },
    pkce: { required: () => true },
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...people[sub] }) }),
  });
  provider.use(async (context, next) => {
    // The provider's own pages name a web font, which the browser must not go out for.
    context.set("Content-Security-Policy", "default-src 'self' 'unsafe-inline'");
    await next();
  });
  provider.listen(Number(port), "127.0.0.1", () => console.log("listening"));
});
