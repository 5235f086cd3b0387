import type { IncomingHttpHeaders } from "node:http";
import { SERVICES, type Service } from "../support/cloud-api.ts";

export type Party = Service | "kube" | "gateway" | "sink";

export interface Request {
  readonly method: string;
  /** The path and the query. */
  readonly target: string;
  readonly headers: IncomingHttpHeaders;
  readonly body: string;
}

export interface Answer {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  readonly text: string;
}

/** `routine` is what changes nothing that the checker reads: logins, reviews, Events and the election. */
export type Effect = "write" | "read" | "routine" | "heartbeat" | "event";

/** A request of berth's, or an event on one of its watches, in terms that hold from one run to the next. */
export interface Call {
  /** 0 while berth first starts. */
  readonly step: number;
  /** The party, the method and the path without IDs: `neutron:PUT:/ports/{id}`. */
  readonly shape: string;
  /** Among those of its step and shape, from 1. */
  readonly nth: number;
  readonly party: Party;
  readonly effect: Effect;
}

export const nameOf = ({ step, shape, nth }: Call) => `${step}:${shape}:${nth}`;

export const isCloud = (party: Party): party is Service => party in SERVICES;

const ID = /[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}/g;
const PAGING = ["fields", "limit", "marker", "sort_key", "sort_dir"];

/** A cloud's lists are told apart by the names of their filters. */
export function pathShape(party: Party, target: string) {
  const [path, query] = target.split("?");
  if (party === "sink") return "/";
  if (party === "gateway") return path;
  const general = path.replace(ID, "{id}");
  if (party === "kube") {
    return general
      .replace(/^\/(api|apis\/[^/]+)\/[^/]+(\/namespaces\/[^/]+)?/, "")
      .replace(/^\/events\/.*/, "/events/{id}");
  }
  const filters = [...new Set(new URLSearchParams(query).keys())].filter((key) => !PAGING.includes(key)).sort();
  return general.replace(/^\/v[\d.]+(\/lbaas)?(?=\/)/, "") + (filters.length > 0 ? `?${filters.join("+")}` : "");
}

export function effectOf(party: Party, { method, target, body }: Request): Effect {
  if (party === "gateway") return method === "GET" || isEmptyDelta(body) ? "heartbeat" : "write";
  if (party === "kube" && target.includes("/leases")) return method === "POST" ? "routine" : "heartbeat";
  if (party === "keystone") return "routine";
  if (method === "GET") return "read";
  return party === "kube" && /\/events\b|reviews\b|\/token\b/.test(target) ? "routine" : "write";
}

function isEmptyDelta(body: string) {
  const { kind, nodes, services } = body.startsWith("{") ? JSON.parse(body) : {};
  return kind === "delta" && nodes === undefined && services.length === 0;
}

/** Without those that belong to one connection. */
export const endToEnd = (headers: IncomingHttpHeaders): IncomingHttpHeaders =>
  Object.fromEntries(
    Object.entries(headers).filter(
      ([name]) => !/^(:.*|host|connection|content-length|transfer-encoding|keep-alive|accept-encoding)$/.test(name),
    ),
  );
