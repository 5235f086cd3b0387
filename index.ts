export { type RunOptions, run } from "./cmd/berth-ccm/run.ts";
export { RefusedError, RetryLaterError } from "./pkg/cloudprovider/errors.ts";
export type { EndpointsReading, EndpointsWatch, ServiceEndpoint } from "./pkg/cloudprovider/endpoints.ts";
export type * from "./pkg/cloudprovider/instances.ts";
export type * from "./pkg/cloudprovider/interfaces.ts";
export type * from "./pkg/cloudprovider/l3ports.ts";
export type * from "./pkg/cloudprovider/loadbalancer.ts";
export type * from "./pkg/cloudprovider/provider.ts";
export type * from "./pkg/cloudprovider/routes.ts";
