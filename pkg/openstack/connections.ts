import { Agent as HttpAgent } from "node:http";
import { Agent as HttpsAgent } from "node:https";
import { HttpProxyAgent, HttpsProxyAgent } from "hpagent";
import ipaddr from "ipaddr.js";

export type ProxyVariables = Readonly<Record<string, string | undefined>>;

interface Agents {
  readonly http: HttpAgent;
  readonly https: HttpsAgent;
}

/** Below Apache's 5 s. A create sent on a connection that the server is just closing could not be sent again. */
const SPARE_CONNECTION_MS = 4000;

/** Kept-alive connections, direct or tunnelled through a proxy. */
export class Connections {
  readonly #variables: ProxyVariables;
  readonly #byProxy = new Map<string | undefined, Agents>();

  constructor(variables: ProxyVariables) {
    this.#variables = variables;
  }

  agentFor(url: URL): Agents {
    const proxy = proxyFor(url, this.#variables);
    const agents = this.#byProxy.get(proxy) ?? createAgents(proxy);
    this.#byProxy.set(proxy, agents);
    return agents;
  }

  close(): void {
    for (const { http, https } of this.#byProxy.values()) {
      http.destroy();
      https.destroy();
    }
  }
}

function createAgents(proxy: string | undefined): Agents {
  const options = { keepAlive: true, timeout: SPARE_CONNECTION_MS };
  if (proxy === undefined) return { http: new HttpAgent(options), https: new HttpsAgent(options) };
  return { http: new HttpProxyAgent({ ...options, proxy }), https: new HttpsProxyAgent({ ...options, proxy }) };
}

/** Reads the variables as Go programs do, so that a Deployment written for one keeps its meaning. */
export function proxyFor(url: URL, variables: ProxyVariables): string | undefined {
  const read = (name: string): string => (variables[name] || variables[name.toLowerCase()] || "").trim();
  const name = url.protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY";
  const written = read(name);
  const exceptions = ["127.0.0.0/8", "::1", ...read("NO_PROXY").toLowerCase().split(",")];
  if (written === "" || url.hostname === "localhost" || exceptions.some((entry) => covers(entry.trim(), url)))
    return undefined;
  const proxy = written.includes("://") ? written : `http://${written}`;
  // The value may hold a password, so it is not quoted.
  if (!/^https?:/i.test(proxy) || !URL.canParse(proxy)) throw new Error(`${name} is not an http or https URL`);
  return proxy;
}

function covers(entry: string, url: URL): boolean {
  if (entry === "*") return true;
  const host = url.hostname.replace(/^\[|\]$/g, "");
  if (ipaddr.isValidCIDR(entry)) {
    const range = ipaddr.parseCIDR(entry);
    const address = ipaddr.isValid(host) ? ipaddr.parse(host) : undefined;
    return address?.kind() === range[0].kind() && address.match(range);
  }
  if (entry === host) return true;
  const [, name = "", port] = /^\*?(.*?)(?::(\d+))?$/.exec(entry) ?? [];
  if (name === "" || (port && port !== (url.port || (url.protocol === "https:" ? "443" : "80")))) return false;
  return name === url.hostname || host.endsWith(name.startsWith(".") ? name : `.${name}`);
}
