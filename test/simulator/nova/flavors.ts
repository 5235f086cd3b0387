import { randomUUID } from "node:crypto";
import { ok, type Routes } from "../http.ts";
import { novaError } from "./errors.ts";

export const standardFlavors = () =>
  Object.entries({ "m1.small": 1, "m1.large": 4 }).map(([name, vcpus]) => ({
    id: randomUUID(),
    name,
    vcpus,
    ram: 512 * vcpus,
    disk: 1,
  }));

export const flavorRoutes = (flavors): Routes => ({
  "GET /v2.1/flavors": () => ok({ flavors: flavors.map(({ id, name }) => ({ id, name })) }),
  "GET /v2.1/flavors/detail": () => ok({ flavors }),
  "GET /v2.1/flavors/:id": (_, id) => {
    const flavor = flavors.find((each) => each.id === id);
    if (!flavor) throw novaError(404, `Flavor ${id} could not be found.`);
    return ok({ flavor });
  },
});
