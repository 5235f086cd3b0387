/** A CloudEvents 1.0 event, as it is sent in structured mode. */
export interface CloudEvent<Data extends object = object> {
  readonly specversion: "1.0";
  /** Holds no `.`, which parts the fields that are signed. */
  readonly id: string;
  readonly source: string;
  readonly type: string;
  readonly subject?: string | undefined;
  readonly time: string;
  readonly datacontenttype: "application/json";
  readonly data: Data;
}

const TYPE_PREFIX = "dev.berth-ccm.";

interface Occurrence<Data> {
  readonly id: string;
  /** The cluster's name. */
  readonly cluster: string;
  /** Without the prefix, such as `node.ready`. */
  readonly type: string;
  readonly subject?: string;
  readonly timeMs: number;
  readonly data: Data;
}

export function cloudEvent<Data extends object>(occurrence: Occurrence<Data>): CloudEvent<Data> {
  const { id, cluster, type, subject, timeMs, data } = occurrence;
  return {
    specversion: "1.0",
    id,
    source: `/clusters/${encodeURIComponent(cluster)}`,
    type: TYPE_PREFIX + type,
    subject,
    time: new Date(timeMs).toISOString(),
    datacontenttype: "application/json",
    data,
  };
}
